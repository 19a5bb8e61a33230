package ring

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"unsafe"

	"github.com/kdigest/kdigest/internal/kerneltest"
	"golang.org/x/sys/unix"
)

// Globals, so that they are on no stack.
var (
	buffer, path [4096]byte
	soon         = Timespec{Nsec: 1e6}
)

// eachSetup runs a test with the flags of each kernel generation.
func eachSetup(t *testing.T, test func(*testing.T, *Ring)) {
	for _, flags := range setupFlags {
		t.Run(fmt.Sprintf("flags=%#x", flags), func(t *testing.T) {
			runtime.LockOSThread()
			r, err := setup(4, flags)
			if errors.Is(err, unix.EINVAL) && flags != 0 {
				t.Skip("this kernel is older than these flags")
			}
			kerneltest.Need(t, "io_uring", err)
			defer r.Close()
			test(t, r)
		})
	}
}

// results waits for n completions, and returns them by id.
func results(t *testing.T, r *Ring, n int) map[uint64]int {
	t.Helper()
	got := map[uint64]int{}
	for len(got) < n {
		if c, ok := r.CQE(); ok {
			got[c.UserData] = int(c.Res)
		} else if _, err := r.Enter(true); err != nil {
			t.Fatal(err)
		}
	}
	return got
}

func TestSizesMatchTheABI(t *testing.T) {
	got := [3]uintptr{unsafe.Sizeof(SQE{}), unsafe.Sizeof(CQE{}), unsafe.Sizeof(params{})}
	if got != [3]uintptr{64, 16, 120} {
		t.Errorf("sizes are %v", got)
	}
}

func TestOpenReadClose(t *testing.T) {
	name := filepath.Join(t.TempDir(), "f")
	if err := os.WriteFile(name, []byte("0123456789"), 0o600); err != nil {
		t.Fatal(err)
	}
	eachSetup(t, func(t *testing.T, r *Ring) {
		r.SQE().Openat(1, unix.AT_FDCWD, path[:copy(path[:], name+"\x00")], unix.O_RDONLY)
		fd := results(t, r, 1)[1]
		for i := range 10 { // more than once around the queue
			e := r.SQE()
			e.Read(2, fd, buffer[:], int64(i))
			if i%2 == 1 {
				e.Async()
			}
			if n := results(t, r, 1)[2]; n < 0 || string(buffer[:n]) != "0123456789"[i:] {
				t.Fatalf("read at %d returned %d", i, n)
			}
		}
		r.SQE().Close(3, fd)
		if res := results(t, r, 1)[3]; res != 0 {
			t.Errorf("close returned %d", res)
		}
	})
}

func TestFullQueueAndOverflow(t *testing.T) {
	eachSetup(t, func(t *testing.T, r *Ring) {
		const total = 12 // the completion queue holds eight
		for id := range uint64(total) {
			e := r.SQE()
			if (e == nil) != (id > 0 && id%4 == 0) {
				t.Fatalf("entry %d is %v", id, e)
			}
			if e == nil {
				r.Enter(false)
				e = r.SQE()
			}
			e.Read(id, -1, buffer[:], 0)
		}
		for id, res := range results(t, r, total) {
			if res != -int(unix.EBADF) {
				t.Errorf("%d returned %d", id, res)
			}
		}
	})
}

func TestSocketsTimeoutAndCancel(t *testing.T) {
	eachSetup(t, func(t *testing.T, r *Ring) {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		if err != nil {
			t.Fatal(err)
		}
		defer unix.Close(pair[0])
		defer unix.Close(pair[1])
		r.SQE().PollAdd(1, pair[0], unix.POLLIN)
		r.SQE().Timeout(2, &soon)
		if got := results(t, r, 1); got[2] != -int(unix.ETIME) {
			t.Fatalf("before any data: %v", got)
		}
		r.SQE().AsyncCancel(3, 1)
		if got := results(t, r, 2); got[1] != -int(unix.ECANCELED) {
			t.Fatalf("after the cancel: %v", got)
		}
		r.SQE().Recv(4, pair[0], buffer[:], 0)
		r.SQE().Send(5, pair[1], path[:copy(path[:], "hello")], 0)
		if got := results(t, r, 2); got[4] != 5 || string(buffer[:5]) != "hello" {
			t.Fatalf("after a send: %v", got)
		}
	})
}

func TestNewStepsDown(t *testing.T) {
	defer func(saved []uint32) { setupFlags = saved }(setupFlags)
	setupFlags = []uint32{1 << 31, 0}
	r, err := New(4)
	kerneltest.Need(t, "io_uring", err)
	if called, err := r.Enter(false); called || err != nil {
		t.Errorf("an idle Enter returned %v, %v", called, err)
	}
	if err := r.Close(); err != nil {
		t.Error(err)
	}
}
