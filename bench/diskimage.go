package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// This file makes the file systems that the modelled drive holds.

const imageSize = 2 << 30

// whyNoImage returns what keeps this machine from mounting such a file system on the model, or "".
func whyNoImage(fileSystem string) string {
	for _, device := range []string{"/dev/fuse", "/dev/loop-control"} {
		if os.Geteuid() != 0 || unix.Access(device, unix.W_OK) != nil {
			return "it needs root and " + device
		}
	}
	if _, err := exec.LookPath("mkfs." + fileSystem); err != nil {
		return "there is no mkfs." + fileSystem
	}
	builtIn := slices.Contains(strings.Fields(string(must(os.ReadFile("/proc/filesystems")))), fileSystem)
	if !builtIn && exec.Command("modprobe", "--dry-run", fileSystem).Run() != nil {
		return "this kernel cannot mount " + fileSystem
	}
	return ""
}

// mountImage goes through a loop device, which is detached with the unmount.
func mountImage(image, at, access string) (unmount func()) {
	check(os.MkdirAll(at, 0o777))
	command{args: []string{"mount", "-o", "loop," + access, image, at}}.output()
	return func() {
		if unix.Unmount(at, 0) != nil {
			unix.Unmount(at, unix.MNT_DETACH)
		}
	}
}

// diskImage returns an image with the trees "small", "large" and "aged", which it makes once.
func diskImage(fileSystem string) string {
	image := filepath.Join(*dataDir, fileSystem+".img")
	if _, err := os.Stat(image); err == nil {
		return image
	}
	draft, at := filepath.Join(scratch, "draft.img"), filepath.Join(scratch, "draft")
	check(os.WriteFile(draft, nil, 0o666))
	check(os.Truncate(draft, imageSize))
	command{args: []string{"mkfs." + fileSystem, "-q", draft}}.output()
	func() {
		defer mountImage(draft, at, "rw")()
		w := treeWriter{at, rand.New(rand.NewPCG(1, 2)), rand.NewChaCha8([32]byte{})}
		w.small()
		w.large()
		w.aged()
	}()
	check(os.Rename(draft, image))
	return image
}

type treeWriter struct {
	root   string
	random *rand.Rand
	bytes  *rand.ChaCha8
}

// extend adds to a file, which need not exist.
func (w treeWriter) extend(name string, size int) {
	path, data := filepath.Join(w.root, name), make([]byte, size)
	w.bytes.Read(data)
	check(os.MkdirAll(filepath.Dir(path), 0o777))
	file := must(os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666))
	defer file.Close()
	must(file.Write(data))
}

// sync has blocks allocated for all that has been written.
func (w treeWriter) sync() {
	root := must(os.Open(w.root))
	defer root.Close()
	check(unix.Syncfs(int(root.Fd())))
}

func (w treeWriter) smallSize() int {
	return 1 + int(min(13<<10*math.Exp(w.random.NormFloat64()), mib))
}

// small is written in another order than that of its names.
func (w treeWriter) small() {
	for _, i := range w.random.Perm(3000) {
		w.extend(fmt.Sprintf("small/%02d/%04d", i/150, i), w.smallSize())
	}
	w.sync()
}

func (w treeWriter) large() {
	for i := range 8 {
		w.extend(fmt.Sprint("large/", i), 32*mib)
		w.sync()
	}
}

// aged has had twelve rounds in which files came, grew and went, and so lie in pieces.
func (w treeWriter) aged() {
	var names []string
	for range 12 {
		for range 100 {
			names = append(names, fmt.Sprintf("aged/%02d/%08x", w.random.IntN(10), w.random.Uint32()))
			w.extend(names[len(names)-1], w.smallSize())
		}
		for i := range 4 {
			w.extend(fmt.Sprint("aged/logs/", i), mib)
		}
		w.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		for _, name := range names[:30] {
			w.extend(name, w.smallSize())
		}
		w.sync()
		for _, name := range names[len(names)-40:] {
			check(os.Remove(filepath.Join(w.root, name)))
		}
		names = names[:len(names)-40]
		w.sync()
	}
}
