package cli

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/kdigest/kdigest/internal/console"
	"github.com/kdigest/kdigest/internal/replace"
	"github.com/kdigest/kdigest/manifest"
)

func (in *invocation) writeFailed(err error) (string, int) {
	return "write error: " + console.Reason(err), exitTrouble
}

// writeTo runs a job with its results going to -o's file.
func (in *invocation) writeTo(name string, job func() error) error {
	info, err := os.Stat(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err == nil {
		if err := in.mayOverwrite(name, info); err != nil {
			return err
		}
		if stdout, err := os.Stdout.Stat(); err == nil && os.SameFile(info, stdout) {
			return job()
		}
		if !info.Mode().IsRegular() {
			return in.writeThrough(name, job)
		}
	}

	target := replace.Resolve(name)
	dir, base := filepath.Split(target)
	partial := fmt.Sprintf("%s%s.%06d.partial", dir, base[:min(len(base), 200)], rand.IntN(1e6))
	var keep atomic.Bool
	in.OnInterrupt(func() {
		if !keep.Load() {
			os.Remove(partial)
		}
	})
	file, err := replace.Create(target, partial)
	if err != nil {
		return fmt.Errorf("%s: %s", console.Name(name), console.Reason(err))
	}
	outcome := func() string {
		if info, err := os.Stat(partial); err != nil || info.Size() == 0 {
			file.Discard()
			return console.Name(name) + " was not written"
		}
		keep.Store(true)
		return console.Name(name) + " was not written; the partial list is in " + console.Name(partial)
	}
	in.WriteFailed = func(err error) (string, int) {
		message, status := in.writeFailed(err)
		return message + "; " + outcome(), status
	}
	in.walk.Skip.Add(target)
	in.walk.Skip.Add(partial)
	in.Redirect(file.File)
	err = job()
	if in.Finish(); err == nil && in.status == exitOK {
		if err = file.Commit(); err == nil {
			return nil
		}
	}
	if err != nil {
		in.trouble(describe(err))
	}
	in.Say(outcome())
	return nil
}

func (in *invocation) writeThrough(name string, job func() error) error {
	file, err := os.OpenFile(name, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	in.Redirect(file)
	err = job()
	in.Finish()
	return errors.Join(err, file.Close())
}

// mayOverwrite keeps a slip such as `-o *.iso` from destroying data.
func (in *invocation) mayOverwrite(name string, info fs.FileInfo) error {
	holdsData := info.Mode().IsRegular() || info.Mode().Type() == fs.ModeDevice
	if in.force || !holdsData {
		return nil
	}
	isOutput := func(operand string) bool {
		other, err := os.Stat(operand)
		if operand == "-" {
			other, err = os.Stdin.Stat()
		}
		return err == nil && os.SameFile(info, other)
	}
	switch {
	case slices.ContainsFunc(in.operands, isOutput):
		return fmt.Errorf("%s is also a file to hash; --force replaces it all the same", console.Name(name))
	case !holdsList(name, nil) && !holdsList(name, []byte{}):
		return fmt.Errorf("%s holds something other than a checksum list; --force replaces it all the same", console.Name(name))
	}
	return nil
}

// holdsList reports whether a file is empty, or begins with nothing but entries.
func holdsList(name string, key []byte) bool {
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	content := bufio.NewReader(file)
	head, err := content.Peek(content.Size())
	if len(head) == 0 {
		return err == io.EOF
	}
	if first, _, _ := bytes.Cut(head, []byte("\n")); bytes.HasPrefix(first, []byte(`{"path":"`)) {
		return bytes.Contains(first, []byte(`,"digests":{"`))
	}
	list, entries := manifest.NewReader(content, manifest.Options{Name: name, Key: key}), 0
	for _, problem := range list.All() {
		if entries++; problem != nil || list.Snapshot() != nil {
			return false
		}
		if entries == 1000 {
			return true
		}
	}
	return list.Err() == nil
}
