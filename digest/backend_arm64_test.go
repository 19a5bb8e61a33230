//go:build !purego

package digest

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kdigest/kdigest/digest/internal/lanes"
	"golang.org/x/sys/cpu"
)

func TestSHAKernelsNeedTheInstructions(t *testing.T) {
	t.Setenv("KDIGEST_SIMD", "")
	want := cpu.ARM64.HasSHA1 && cpu.ARM64.HasSHA2
	if want && strings.Contains(os.Getenv("GODEBUG"), "cpu.sha2=off") {
		t.Error("GODEBUG did not hide the instructions")
	}
	for _, f := range []*lanes.Family{lanes.SHA1, lanes.SHA256} {
		if got := slices.ContainsFunc(usableKernels(f), func(k *lanes.Kernel) bool { return k.Name == "sha x2" }); got != want {
			t.Errorf("%s has its two streams: got %v, want %v", f.Name, got, want)
		}
	}
}

func TestLanesCountAsFastCodeUnlessTurnedOff(t *testing.T) {
	for name, library := range map[string]bool{"md5": true, "sha1": cpu.ARM64.HasSHA1, "sha256": cpu.ARM64.HasSHA2} {
		a := Builtin(name)
		t.Setenv("KDIGEST_SIMD", "avx2") // NEON is narrower
		if !a.hasLanes() || !strings.HasPrefix(a.Code(), "assembly") || a.BackendFor(1<<30) != CPU {
			t.Errorf("%s: got %q on the back end %v", name, a.Code(), a.BackendFor(1<<30))
		}
		t.Setenv("KDIGEST_SIMD", "off")
		want := "portable Go"
		if library {
			want = "assembly"
		}
		if a.hasLanes() || a.Code() != want {
			t.Errorf("%s without lanes: got %q, want %q", name, a.Code(), want)
		}
	}
}
