package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/kdigest/kdigest/queue"
)

// bounded returns the end of a trial, which has 10 seconds and may allocate 16 MiB, and
// 1 KiB for each byte of input.
func bounded(t *testing.T, input int) func() {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	timer := time.AfterFunc(10*time.Second, func() { panic("it takes too long") })
	return func() {
		timer.Stop()
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; used > uint64(16<<20+input<<10) {
			t.Errorf("%d bytes took %d of memory", input, used)
		}
	}
}

// walked gives the digests of an archive's files in order, and whether it is all sound.
// It reads 1 MiB at most, as holes and compression make files of any size.
func walked(t *testing.T, path string, data []byte) (all [][sha256.Size]byte, sound bool) {
	check(t, os.WriteFile(path, data, 0o666))
	defer bounded(t, len(data))()
	a, err := Open(path, queue.KeepCache)
	check(t, err)
	defer a.Close()
	s := a.newSource(context.Background(), queue.Options{})
	defer s.close()
	if !a.skippable() {
		return nil, false
	}
	w, err := (&Contents{Options: Options{Metadata: true}}).newWalker(s)
	if err != nil {
		return nil, false
	}
	defer w.Close()
	sound = true
	for room := int64(1 << 20); ; {
		var m member
		if err := w.next(&m); err != nil {
			return all, sound && err == io.EOF
		}
		if sound = sound && m.Err == nil && m.Size <= room; m.Err != nil || m.Size > room || !m.IsFile() || m.hardLink {
			continue
		}
		job, err := w.content()
		if err != nil || job.Reader == nil {
			sound = false
			continue
		}
		content, err := io.ReadAll(job.Reader)
		if err == nil && int64(len(content)) != m.Size {
			t.Errorf("%q has %d bytes, and a size of %d", m.Name, len(content), m.Size)
		}
		all, room, sound = append(all, sha256.Sum256(content)), room-m.Size, sound && err == nil
	}
}

// Any file of a sound zip is one that the standard library finds too, if that reads it.
func FuzzZip(f *testing.F) {
	f.Add(zipOf(f, zip.Deflate, file("a", "1"), file("d/", ""), file("d/b", strings.Repeat("b", 99))))
	f.Add(rawZip(f, zip.FileHeader{Name: "e", Extra: []byte("UT\x05\x00\x01abcd")}, ""))
	dir := f.TempDir()
	shell(f, dir, "echo 1 >a; ln -s a l; zip -qy -fz a.zip a l", "zip")
	wide, err := os.ReadFile(dir + "/a.zip")
	check(f, err)
	f.Add(wide)
	f.Fuzz(func(t *testing.T, data []byte) {
		got, sound := walked(t, dir+"/a", data)
		r, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
		if !sound || err != nil || !hasMagic(data, localMagic) {
			return
		}
		want := map[[sha256.Size]byte]bool{}
		for _, member := range r.File {
			opened, err := member.Open()
			if err != nil {
				return
			}
			content, err := io.ReadAll(opened)
			if err != nil {
				return
			}
			want[sha256.Sum256(content)] = true
		}
		for n, sum := range got {
			if !want[sum] {
				t.Errorf("the library lacks file %d", n)
			}
		}
	})
}

// Each block that is marked as a header is given its checksum, or no change would get far.
func FuzzTar(f *testing.F) {
	long := file(strings.Repeat("n", 120), "1")
	long.Format = tar.FormatGNU
	global := entry{Header: tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{"uid": "7"}}}
	f.Add(tarOf(f, global, long, link("b", "a")))
	dir := f.TempDir()
	shell(f, dir, "for n in 1 2 3 4 5; do truncate -s ${n}00K a; echo >>a; done; tar -b1 -S --hole-detection=raw -cf a.tar a", "tar")
	sparse, err := os.ReadFile(dir + "/a.tar")
	check(f, err)
	f.Add(sparse)
	f.Fuzz(func(t *testing.T, data []byte) {
		data = bytes.Clone(data)
		for rest := data; len(rest) >= blockSize; rest = rest[blockSize:] {
			if b := (*header)(rest); b.isPOSIX() || b.isGNU() {
				seal(b)
			}
		}
		walked(t, dir+"/a", data)
	})
}

// The records are lines, and the content may begin with a sparse map. A file that the
// standard library reads too has the same bytes there.
func FuzzPaxAndSparse(f *testing.F) {
	f.Add("path=b\nmtime=-1.5\nsize=1\nSCHILY.xattr.user.a=1\nLIBARCHIVE.xattr.user.a=MQ\nSCHILY.acl.access=user::rw-,group::r--,other::r--,user:1:r--,mask::r--", "", "x")
	f.Add("GNU.sparse.size=3\nGNU.sparse.numblocks=1\nGNU.sparse.offset=2\nGNU.sparse.numbytes=1", "", "x")
	f.Add("GNU.sparse.size=9\nGNU.sparse.numblocks=2\nGNU.sparse.map=2,3,9,0", "", "abc")
	f.Add("GNU.sparse.major=1\nGNU.sparse.minor=0\nGNU.sparse.realsize=9", "2\n2\n3\n9\n0\n", "abc")
	path := f.TempDir() + "/a"
	f.Fuzz(func(t *testing.T, records, sparseMap, stored string) {
		sparseMap += strings.Repeat("\x00", -len(sparseMap)&(blockSize-1))
		data := paxTar(t, sparseMap+stored, strings.Split(records, "\n")...)
		got, sound := walked(t, path, data)
		r := tar.NewReader(bytes.NewReader(data))
		if _, err := r.Next(); err != nil || !sound || len(got) == 0 {
			return
		}
		if want, err := io.ReadAll(io.LimitReader(r, 2<<20)); err == nil && got[0] != sha256.Sum256(want) {
			t.Errorf("the library has other bytes: %.100q", want)
		}
	})
}
