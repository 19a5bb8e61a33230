package archive

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
)

// An xzProcess is the system's xz, run as tar runs it.
type xzProcess struct {
	command *exec.Cmd
	out     io.Reader
	said    strings.Builder
}

// An xzError is why xz gave up, in its own words if it had any.
type xzError string

func (e xzError) Error() string { return string(e) }

func startXz(in io.Reader) (_ *xzProcess, err error) {
	// The limit leaves room for a dictionary of 256 MiB, four times that of xz -9.
	x := &xzProcess{command: exec.Command("xz", "--decompress", "--stdout", "--format=xz", "--memlimit-decompress=260MiB")}
	x.command.Env = []string{"LC_ALL=C"} // and no XZ_OPT, which could turn the checks off
	x.command.Stdin, x.command.Stderr = &xzPadding{in: in}, &x.said
	if x.out, err = x.command.StdoutPipe(); err == nil {
		err = x.command.Start()
	}
	if errors.Is(err, exec.ErrNotFound) {
		return nil, errors.New("it is compressed by xz, and that program is not in PATH; install xz-utils or xz")
	} else if err != nil {
		return nil, fmt.Errorf("it is compressed by xz, and that program cannot be run (%v)", err)
	}
	return x, nil
}

// Read gives io.EOF only once xz has succeeded.
func (x *xzProcess) Read(p []byte) (int, error) {
	n, err := x.out.Read(p)
	if err != io.EOF {
		return n, err
	}
	if err := x.command.Wait(); err != nil {
		reason := strings.NewReplacer("xz: ", "", "(stdin): ", "", "\n", "; ").Replace(strings.TrimSpace(x.said.String()))
		return n, xzError(cmp.Or(reason, err.Error()))
	}
	return n, io.EOF
}

func (x *xzProcess) close() {
	if x.command.ProcessState == nil {
		x.command.Process.Kill()
		x.command.Wait()
	}
}

// xzPadding brings zeros at the end up to a multiple of four, as xz demands. That cannot
// mend a stream that is cut short, since each ends in "YZ".
type xzPadding struct {
	in    io.Reader
	count int
	last  byte
}

func (x *xzPadding) Read(p []byte) (int, error) {
	n, err := x.in.Read(p)
	if n == 0 && err == io.EOF && x.last == 0 && x.count%4 != 0 {
		n, err = copy(p, "\x00"), nil
	}
	if n > 0 {
		x.count, x.last = (x.count+n)%4, p[n-1]
	}
	return n, err
}
