package e2e

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// This file records what copy and mend ask of a drive, and then mounts what the drive would hold
// if it had lost power at some point.

// A witness notes how far the recording had come when each line of output had arrived.
type witness struct {
	drive *drive
	text  string
	at    map[string]int
}

func (w *witness) Write(data []byte) (int, error) {
	w.text += string(data)
	for line, rest, whole := strings.Cut(w.text, "\n"); whole; line, rest, whole = strings.Cut(rest, "\n") {
		line, _, _ = strings.Cut(line, " (")
		w.at[line], w.text = w.drive.now(), rest
	}
	return len(data), nil
}

// watch runs a command, and returns the point at which it had ended.
func (w *witness) watch(p place, script string) int {
	c := p.command("sh", "-c", script)
	c.Stdout = io.MultiWriter(w, &c.stdout)
	if o := c.start().wait(); o.status != 0 {
		p.Fatal(o)
	}
	return w.drive.now()
}

func (v *target) powerCut() {
	card, old := files{}, files{}
	for n := range 8 {
		name := fmt.Sprintf("%d/file%d", n/2, n)
		if card[name] = noiseOf(60+n, 300+n*3000); n%4 != 0 {
			old[name] = noiseOf(70+n, 6000)
		}
	}
	card["large"] = noiseOf(80, largeFile)
	v.home.writeAll("card", card)
	v.home.expect(0, "kdigest", "snapshot", "card", "-o", "s.sum")
	v.writeAll("cut/tree", old)
	v.remount("")
	v.flush()

	said, stop := &witness{drive: v.drive, at: map[string]int{}}, v.drive.record(v.place)
	// With few descriptors, a copy has several batches.
	copied := said.watch(v.home, "ulimit -n 40 && exec kdigest copy --all card "+v.path("cut/copy"))
	mended := said.watch(v.home, "exec kdigest mend s.sum "+v.path("cut/tree")+" --from card .")
	r := stop()
	if len(said.at) != 2*len(card) {
		v.Fatalf("they said %v", said.at)
	}
	defer os.RemoveAll(v.path("cut"))

	after, restore := v.inspector()
	defer restore()
	try := func(point int, survives func() bool) {
		r.cut(v.place, after.medium, point, survives)
		after.inspect(func(top string) {
			when := fmt.Sprintf("at %d, where copy ends at %d and mend at %d", point, copied, mended)
			for name, good := range card {
				content, err := os.ReadFile(top + "/cut/copy/" + name)
				if done := said.at["copied: "+v.path("cut/copy/"+name)] <= point; (err == nil || done) && string(content) != good {
					v.Errorf("%s: the copy of %s has %d bytes and is wrong; reported: %t; %v", when, name, len(content), done, err)
				}
				content, err = os.ReadFile(top + "/cut/tree/" + name)
				was, existed := old[name]
				isAsItWas := existed && string(content) == was
				if done := said.at["mended: "+name] <= point; (err == nil && !isAsItWas || done) && string(content) != good {
					v.Errorf("%s: the mended %s has %d bytes and is wrong; reported: %t; %v", when, name, len(content), done, err)
				}
				if existed && !isAsItWas && !isKept(top+"/cut/tree", name, was) {
					v.Errorf("%s: what %s held is lost", when, name)
				}
			}
		})
	}
	random := rand.New(rand.NewPCG(1, 0))
	hasJournal := !v.isFAT() && v.name != "ntfs-3g" // without which half of a rename may last
	for _, point := range r.points(random, 4) {
		try(point, func() bool { return hasJournal && random.IntN(2) == 0 })
	}
	for _, end := range []int{copied, mended} {
		try(end, func() bool { return false })
	}
}

func isKept(tree, name, content string) bool {
	paths, _ := filepath.Glob(tree + "/.kdigest-replaced/*/" + name)
	for _, path := range paths {
		if kept, _ := os.ReadFile(path); string(kept) == content {
			return true
		}
	}
	return false
}

// flush empties the drive's cache, which a sync of FAT does not.
func (v *target) flush() {
	unix.Sync()
	v.sh("sync " + v.loop)
}

// inspector returns a volume for images of this one's drive. Of a served file system it has the
// server's. Any other is away until restore is called, as no two may have one UUID.
func (v *target) inspector() (after *volume, restore func()) {
	after = &volume{place: place{v.T, v.home.path("after")}, fileSystem: v.fileSystem, medium: v.home.path("image"), device: v.loop}
	check(v, os.Mkdir(after.dir, 0o755))
	if v.serve != nil {
		after.attach, after.device = "mount -t ext4 $device $mount", v.sh("losetup -f")
		return after, func() { after.script("losetup -d $device").Run() }
	}
	v.unmount()
	return after, func() {
		v.plugIn(v.plugged)
		v.sh(v.attach)
	}
}

// inspect mounts the image, and gives look the path of what was the volume's top.
func (v *volume) inspect(look func(top string)) {
	v.plugIn(v.medium)
	v.sh(v.attach)
	defer v.unmount()
	if v.name == "overlayfs" {
		look(v.path("upper"))
	} else {
		look(v.dir)
	}
}
