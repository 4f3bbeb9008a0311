package vm

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	lua "github.com/yuin/gopher-lua"
)

func (v *VM) openOS() {
	v.define("os", map[string]lua.LGFunction{
		"clock":   osClock,
		"date":    osDate,
		"execute": v.osExecute,
		"difftime": func(L *lua.LState) int {
			return results(L, Int(int64(checkInt(L, 1)-optInt(L, 2, 0))))
		},
		"exit": func(L *lua.LState) int {
			v.options.Exit(L, optInt(L, 1, 0))
			return 0
		},
		"getenv": func(L *lua.LState) int {
			if value, ok := os.LookupEnv(checkString(L, 1)); ok {
				return results(L, lua.LString(value))
			}
			return results(L, lua.LNil)
		},
		"remove": func(L *lua.LState) int { return outcome(L, os.Remove(checkString(L, 1))) },
	})
}

// osClock gives the process's CPU time, in seconds.
func osClock(L *lua.LState) int {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		return outcome(L, err)
	}
	return results(L, Float(time.Duration(usage.Utime.Nano()+usage.Stime.Nano()).Seconds()))
}

// osExecute returns the wait status, as C's system does.
func (v *VM) osExecute(L *lua.LState) int {
	if isNil(L.Get(1)) {
		return results(L, Int(1)) // there is a shell
	}
	cmd := v.shell(checkString(L, 1))
	if start(cmd) != nil || cmd.Wait() != nil && cmd.ProcessState == nil {
		return results(L, Int(-1))
	}
	return results(L, Uint(uint64(cmd.ProcessState.Sys().(syscall.WaitStatus))))
}

func osDate(L *lua.LState) int {
	when := time.Unix(int64(optInt(L, 2, int(time.Now().Unix()))), 0)
	format, universal := strings.CutPrefix(optString(L, 1, "%c"), "!")
	if universal {
		when = when.In(time.FixedZone("GMT", 0))
	}
	if format != "*t" {
		return results(L, lua.LString(strftime(format, when)))
	}
	fields := L.NewTable()
	for name, n := range map[string]int{
		"year": when.Year(), "month": int(when.Month()), "day": when.Day(), "hour": when.Hour(),
		"min": when.Minute(), "sec": when.Second(), "wday": int(when.Weekday()) + 1, "yday": when.YearDay(),
	} {
		fields.RawSetString(name, Int(int64(n)))
	}
	fields.RawSetString("isdst", lua.LBool(when.IsDST()))
	return results(L, fields)
}

// dateLayouts gives conversions of strftime(3), in the C locale, as Go's layouts.
var dateLayouts = map[byte]string{
	'a': "Mon", 'A': "Monday", 'b': "Jan", 'B': "January", 'c': time.ANSIC, 'd': "02", 'D': "01/02/06",
	'e': "_2", 'F': time.DateOnly, 'h': "Jan", 'H': "15", 'I': "03", 'j': "002", 'm': "01", 'M': "04",
	'n': "\n", 'p': "PM", 'P': "pm", 'r': "03:04:05 PM", 'R': "15:04", 'S': "05", 't': "\t", 'T': time.TimeOnly,
	'x': "01/02/06", 'X': time.TimeOnly, 'y': "06", 'Y': "2006", 'z': "-0700", 'Z': "MST", '%': "%",
}

func strftime(format string, when time.Time) string {
	var out strings.Builder
	for i := 0; i < len(format); i++ {
		if format[i] == '%' && i+1 < len(format) {
			i++
			out.WriteString(dateField(format[i], when))
		} else {
			out.WriteByte(format[i])
		}
	}
	return out.String()
}

func dateField(letter byte, when time.Time) string {
	if layout, ok := dateLayouts[letter]; ok {
		return when.Format(layout)
	}
	sinceSunday, sinceMonday := int(when.Weekday()), int(when.Weekday()+6)%7
	isoYear, isoWeek := when.ISOWeek()
	switch letter {
	case 's':
		return strconv.FormatInt(when.Unix(), 10)
	case 'u':
		return strconv.Itoa(sinceMonday + 1)
	case 'w':
		return strconv.Itoa(sinceSunday)
	case 'G':
		return strconv.Itoa(isoYear)
	case 'V':
		return fmt.Sprintf("%02d", isoWeek)
	case 'U':
		return fmt.Sprintf("%02d", (when.YearDay()+6-sinceSunday)/7)
	case 'W':
		return fmt.Sprintf("%02d", (when.YearDay()+6-sinceMonday)/7)
	}
	return string([]byte{'%', letter})
}
