package manifest

import (
	"testing"
	"time"
)

func TestFileLinesHaveExactNumbers(t *testing.T) {
	for numbers, want := range map[string][3]int64{
		"0 0.000000000":                   {0, 0, 0},
		"12 -5.000000007":                 {12, -5, 7},
		"9223372036854775807 1.999999999": {1<<63 - 1, 1, 999999999},
	} {
		size, modified, ok := parseFileLine([]byte(fileLine + numbers))
		if !ok || size != want[0] || !modified.Equal(time.Unix(want[1], want[2])) {
			t.Errorf("%q gives %d, %v, %t", numbers, size, modified, ok)
		}
	}
	for _, numbers := range []string{
		"", "1", " 1.000000000", "-1 1.000000000", "9223372036854775808 1.000000000", "1 9223372036854775808.000000000",
		"1 .000000000", "1 1.00000000", "1 1.0000000000", "1 1.+00000000", "1 1.00000000:", "1 1,000000000", "1  1.000000000",
	} {
		if _, _, ok := parseFileLine([]byte(fileLine + numbers)); ok {
			t.Errorf("%q is taken", numbers)
		}
	}
}
