package console

import (
	"encoding/json"
	"testing"
	"time"
)

func TestProgressLine(t *testing.T) {
	for want, got := range map[string]string{
		"1 file, 2.0 GB, 1.0 GB/s":                    progress(1, 2e9, 0, false, 2*time.Second),
		"3 files, 2.0 GB, 1.0 GB/s, 25%, 0:06 left":   progress(3, 2e9, 8e9, true, 2*time.Second),
		"0 files, 1.0 MB, 1.0 MB/s, 0%, 1:01:01 left": progress(0, 1e6, 3662e6, true, time.Second),
		"0 files, 0 B, 0 B/s":                         progress(0, 0, 5, true, time.Second),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func FuzzNamesAreHarmlessAndExact(f *testing.F) {
	for _, name := range []string{"plain", "\x1b]0;x\a", "\xff\"\\", "\u009b\u202e", "it's\n"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		line := Object(nil).Name("path", name).Line()
		if !Harmless(Name(name) + Escape(name) + string(line[:len(line)-1])) {
			t.Errorf("%q would reach a terminal raw", name)
		}
		var got struct {
			Path  string
			Exact []byte `json:"path_base64"`
		}
		if err := json.Unmarshal(line, &got); err != nil || got.Path != name && string(got.Exact) != name {
			t.Errorf("%q became %s: %v", name, line, err)
		}
	})
}
