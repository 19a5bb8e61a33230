package limits

import (
	"math"
	"os"
	"path/filepath"
	"testing"
)

func TestTightestControlGroupCounts(t *testing.T) {
	mount := t.TempDir()
	for name, text := range map[string]string{
		"system/pids.max": "500", "system/pids.current": "400",
		"system/tight/pids.max": "20", "system/tight/pids.current": "5",
		"system/loose/pids.max": "max", "pids/old/pids.max": "7",
	} {
		os.MkdirAll(filepath.Dir(mount+"/"+name), 0o777)
		os.WriteFile(mount+"/"+name, []byte(text+"\n"), 0o666)
	}
	for groups, want := range map[string]int{
		"0::/system/tight": 15, "0::/system/loose": 100, "0::/system/tight/hidden": 15,
		"4:cpu:/system\n3:pids:/old\n0::/system": 7,
		"0::/":                                   math.MaxInt32, "0::/../outside": math.MaxInt32, "": math.MaxInt32,
	} {
		if got := cgroupThreads(mount, groups); got != want {
			t.Errorf("%q: got %d, want %d", groups, got, want)
		}
	}
}
