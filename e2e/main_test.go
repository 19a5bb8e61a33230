package e2e

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kdigest/kdigest/internal/cli"
	"github.com/kdigest/kdigest/internal/kerneltest"
	"github.com/rogpeppe/go-internal/testscript"
)

// bin holds kdigest and confine, and the GNU names in bin/gnu.
var bin string

func TestMain(m *testing.M) {
	switch name := filepath.Base(os.Args[0]); {
	case name == "confine":
		log.Fatal(confine(os.Args[1:]))
	case name == "kdigest" || strings.HasSuffix(name, "sum"):
		os.Exit(cli.Main(os.Args))
	}
	if err := install(); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(bin)
	os.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	os.Setenv("GORACE", "atexit_sleep_ms=0")
	os.Setenv("LC_ALL", "C")
	m.Run()
}

// install copies this program to where any user can run it.
func install() (err error) {
	if bin, err = os.MkdirTemp("", "kdigest-bin"); err != nil {
		return err
	}
	self, err := os.ReadFile("/proc/self/exe")
	err = errors.Join(err, os.Chmod(bin, 0o755), os.WriteFile(bin+"/kdigest", self, 0o755), os.Symlink("kdigest", bin+"/confine"), os.Mkdir(bin+"/gnu", 0o755))
	for _, name := range gnuNames {
		err = errors.Join(err, os.Symlink("../kdigest", bin+"/gnu/"+name))
	}
	return err
}

var gnuNames = []string{"md5sum", "sha1sum", "sha224sum", "sha256sum", "sha384sum", "sha512sum"}

func TestScripts(t *testing.T) { runScripts(t, "../testdata/script") }

func TestMendScripts(t *testing.T) { runScripts(t, "../testdata/script/mend") }

func TestKernelScripts(t *testing.T) {
	kerneltest.NeedAFALG(t)
	runScripts(t, "../testdata/script/kernel")
}

func runScripts(t *testing.T, dir string) {
	testscript.Run(t, testscript.Params{
		Dir: dir,
		Setup: func(env *testscript.Env) error {
			testdata, err := filepath.Abs("../testdata")
			env.Vars = append(env.Vars, "GNU="+bin+"/gnu", "TESTDATA="+testdata, "LC_ALL=C", "KDIGEST_SIMD="+os.Getenv("KDIGEST_SIMD"))
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"fill": fill, "covers": covers,
			// "rot FILE..." changes the first byte of each, and keeps its mtime.
			"rot": func(ts *testscript.TestScript, _ bool, names []string) {
				for _, name := range names {
					info, err := os.Stat(ts.MkAbs(name))
					ts.Check(err)
					content := []byte(ts.ReadFile(name))
					content[0]++
					ts.Check(errors.Join(os.WriteFile(ts.MkAbs(name), content, 0), os.Chtimes(ts.MkAbs(name), time.Time{}, info.ModTime())))
				}
			},
			// "plant FILE..." makes files that hold their own base names, with one old mtime.
			"plant": func(ts *testscript.TestScript, _ bool, names []string) {
				for _, name := range names {
					path := ts.MkAbs(name)
					ts.Check(errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(filepath.Base(name)+"\n"), 0o666),
						os.Chtimes(path, time.Time{}, time.Unix(1e9, 123456789))))
				}
			},
			// "status N PROGRAM ARG..." is exec, for a program that must exit with N.
			"status": func(ts *testscript.TestScript, _ bool, args []string) {
				err := ts.Exec(args[1], args[2:]...)
				if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
					ts.Fatalf("got %v, want exit status %s", err, args[0])
				}
			},
		},
	})
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func needTools(t testing.TB, names ...string) {
	t.Helper()
	for _, name := range names {
		_, err := exec.LookPath(name)
		kerneltest.Need(t, name, err)
	}
}

// A place is a directory to run commands in, which any user can enter.
type place struct {
	*testing.T
	dir string
}

func newPlace(t *testing.T) place {
	dir, err := os.MkdirTemp("", "kdigest-test")
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	check(t, os.Chmod(dir, 0o755))
	return place{t, dir}
}

func (p place) path(name string) string { return p.dir + "/" + name }

// write makes a file that is too old to count as just written.
func (p place) write(name string, content []byte) {
	p.Helper()
	check(p, os.MkdirAll(filepath.Dir(p.path(name)), 0o755))
	check(p, os.WriteFile(p.path(name), content, 0o644))
	check(p, os.Chtimes(p.path(name), time.Time{}, time.Unix(1e9, 1)))
}

func (p place) read(name string) string {
	text, _ := os.ReadFile(p.path(name))
	return string(text)
}

// A process is a command that is killed if it hangs.
type process struct {
	*exec.Cmd
	t              *testing.T
	ctx            context.Context
	stdout, stderr lockedBuffer
}

type lockedBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}

func (p place) command(args ...string) *process {
	ctx, cancel := context.WithTimeout(p.Context(), 2*time.Minute)
	p.Cleanup(cancel)
	c := &process{Cmd: exec.CommandContext(ctx, args[0], args[1:]...), t: p.T, ctx: ctx}
	c.Dir, c.Stdout, c.Stderr, c.WaitDelay = p.dir, &c.stdout, &c.stderr, 5*time.Second
	c.Cancel = func() error { return c.Process.Signal(syscall.SIGQUIT) } // shows the stacks
	return c
}

func (c *process) start() *process {
	c.t.Helper()
	check(c.t, c.Start())
	return c
}

// An outcome's status is minus the signal, if one ended the process.
type outcome struct {
	stdout, stderr string
	status         int
}

func (o outcome) String() string {
	return fmt.Sprintf("status %d, stdout %.2000q, stderr %.6000q", o.status, o.stdout, o.stderr)
}

func (c *process) wait() outcome {
	c.t.Helper()
	c.Wait()
	o := outcome{c.stdout.String(), c.stderr.String(), c.ProcessState.ExitCode()}
	if status := c.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		o.status = -int(status.Signal())
	}
	if c.ctx.Err() != nil {
		c.t.Fatalf("%q hung:\n%s", c.Args, o.stderr)
	}
	return o
}

// expect runs a command that must end with the status.
func (p place) expect(status int, args ...string) outcome {
	p.Helper()
	o := p.command(args...).start().wait()
	if o.status != status {
		p.Fatalf("%.300q: want status %d, got %v", args, status, o)
	}
	return o
}

func (p place) await(what string, happened func() bool) {
	p.Helper()
	for start := time.Now(); !happened(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			p.Fatal("gave up waiting for " + what)
		}
	}
}

var noise = sync.OnceValue(func() []byte {
	data := make([]byte, 12<<20)
	rand.NewChaCha8([32]byte{}).Read(data)
	return data
})

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// oddName has no slash, and begins with its number so as to be unique.
func oddName(random *rand.Rand, n int) string {
	name := strconv.Itoa(n)
	for range random.IntN(4) {
		name += cmp.Or(pick(random, "", " ", "\n", "\r", "\\", "*", "'", "\"", ") = ", "é", "\xff", "\x1b", ":", "#", "~", "{", "\t", "$"), "x")
	}
	return name
}
