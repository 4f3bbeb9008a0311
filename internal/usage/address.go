package usage

import (
	"cmp"
	"errors"
	"net"
	"strconv"
	"strings"
)

// MetricsAddress completes the value of --metrics: PORT, :PORT or HOST:PORT. The host that is left out is loopback.
func MetricsAddress(given string) (string, error) {
	if !strings.Contains(given, ":") {
		given = ":" + given
	}
	host, port, err := net.SplitHostPort(given)
	if _, bad := strconv.ParseUint(port, 10, 16); err != nil || bad != nil {
		return "", errors.New("want a port on loopback, such as 9100, or a host and a port, such as 0.0.0.0:9100")
	}
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port), nil
}
