package outputs

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"probescript/test/fixture"
)

const served = `
local calls = agg.count("calls", {keys = {"name"}, max_keys = 4})
calls:add("</text>&\"\n;") calls:add("\255") calls:add(1, nil) calls:add("1", nil) calls:add("one too many")
agg.count("calls"):add()
agg.sum("read </b>\255", {unit = "bytes"}):add(-7)
local took = agg.hist("took", {unit = "ns"})
for _, n in ipairs({-2, 1023, 1024, 5e9}) do took:add(n, "f") end
agg.sum("took_seconds_count"):add(9)
agg.hist("load", {max = 2, step = 1}):add(0.5)
local sizes = agg.stats("sizes")
sizes:add(2) sizes:add(10)
local turns = agg.count("turns")
print("ready") io.flush()
if arg[1] == "busy" then
  while true do turns:add() end
end
wait()`

func get(address string) (string, error) {
	response, err := http.Get(address)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

// serve starts the script, and returns the host and port of its metrics.
func (f folder) serve(args ...string) string {
	f.Helper()
	script := f.start(append([]string{"./ps", "--metrics", "0", "s.lua"}, args...)...)
	address := "127.0.0.1:" + strings.TrimSuffix(script.await("metrics at http://127.0.0.1:"), "/metrics")
	script.await("ready")
	return address
}

func TestPrometheusScrapesABusyScript(t *testing.T) {
	fixture.Need(t, "prometheus")
	f := withScript(t, served)
	f.sh(fmt.Sprintf(`echo 'scrape_configs: [{job_name: j, scrape_interval: 1s, static_configs: [{targets: ["%s"]}]}]' >p.yml`, f.serve("busy")))
	server := f.start("prometheus", "--config.file=p.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0")
	address := server.await(`msg="Listening on" address=`)
	go func() { _, _ = io.Copy(io.Discard, server.output) }()

	query := func(expression string) string {
		var answer struct {
			Data struct{ Result []struct{ Value [2]any } }
		}
		body, err := get("http://" + address + "/api/v1/query?query=" + url.QueryEscape(expression))
		if err != nil || json.Unmarshal([]byte(body), &answer) != nil || len(answer.Data.Result) != 1 {
			return fmt.Sprint(body, err)
		}
		return fmt.Sprint(answer.Data.Result[0].Value[1])
	}
	const rising = "increase(probescript_turns_total[1m]) > bool 0"
	for deadline := time.Now().Add(patience / 2); query(rising) != "1"; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%s is %s, and up is %s", rising, query(rising), query("up"))
		}
	}
	for expression, want := range map[string]string{
		`calls_total{name="</text>&\"\n;"}`: "1", `calls_total{name="\\xff"}`: "1", `calls_total{name="1",key2="nil"}`: "2",
		`left_out_total{metric="probescript_calls_total",reason="max_keys"}`: "1",
		`calls_2_total`: "1", `read_b_bytes`: "-7", `took_seconds_count_2`: "9",
		`took_seconds_count{key1="f"}`: "4", `took_seconds_max`: "5", `took_seconds_bucket{le="-2e-09"}`: "1",
		`took_seconds_bucket{le="1.023e-06"}`: "2", `took_seconds_bucket{le="2.047e-06"}`: "3", `took_seconds_bucket{le="+Inf"}`: "4",
		`load_bucket{le="0.9999999999999999"}`: "1", `sizes_sum`: "12", `sizes_count`: "2", `sizes_min`: "2",
	} {
		if got := query("probescript_" + expression); got != want {
			t.Errorf("%s is %s, want %s", expression, got, want)
		}
	}
}

func TestMetricsOfAWaitingScript(t *testing.T) {
	body, err := get("http://" + withScript(t, served).serve() + "/metrics")
	if err != nil || !strings.Contains(body, "\nprobescript_turns_total 0\n") {
		t.Errorf("%v: %s", err, body)
	}
}

func TestAddressesThatCannotBeServed(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	f, address := withScript(t, `print("ran")`), taken.Addr().String()
	f.prints("./ps --metrics "+address+" s.lua 2>&1 || echo $?", "probescript: --metrics: listen tcp "+address+": bind: address already in use", "1")
	f.prints("./ps --metrics 65536 s.lua 2>err || echo $?; grep -c 'want a port' err", "2", "1")
}
