package console

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

func TestASignalBeingHandledDecidesTheStatus(t *testing.T) {
	const asChild = "KDIGEST_TEST_LATE_SIGNAL"
	if os.Getenv(asChild) != "" {
		c := New("test")
		cleaning := make(chan struct{})
		c.OnInterrupt(func() {
			close(cleaning)
			time.Sleep(100 * time.Millisecond)
		})
		syscall.Kill(os.Getpid(), syscall.SIGTERM)
		<-cleaning
		c.YieldToInterrupt()
		syscall.Exit(0)
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), asChild+"=1")
	out, err := child.CombinedOutput()
	if child.ProcessState == nil || child.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGTERM {
		t.Errorf("the process did not die of SIGTERM: %v\n%s", err, out)
	}
}
