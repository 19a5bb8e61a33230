package lanes

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

var families = []*Family{MD5, SHA1, SHA256, SHA512, SHA3_224, SHA3_256, SHA3_384, SHA3_512, BLAKE2b, BLAKE3}

func eachKernel(t *testing.T, test func(t *testing.T, f *Family, k *Kernel)) {
	if highestLevel() == Off {
		t.Skip("SKIPPED: this build or CPU has no lanes")
	}
	for _, f := range families {
		for _, k := range f.Kernels(AVX512) {
			t.Run(f.Name+"/"+k.Name, func(t *testing.T) { test(t, f, k) })
		}
	}
}

// guarded returns random bytes, after which any read faults.
func guarded(t *testing.T, size int) []byte {
	mapping, err := unix.Mmap(-1, 0, 2*size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err == nil {
		t.Cleanup(func() { unix.Munmap(mapping) })
		err = unix.Mprotect(mapping[size:], unix.PROT_NONE)
	}
	if err != nil {
		t.Fatal(err)
	}
	rand.NewChaCha8([32]byte{1}).Read(mapping[:size])
	return mapping[:size:size]
}

func TestKernelsMatchTheSingleStreamCode(t *testing.T) {
	data := guarded(t, 64<<10)
	eachKernel(t, func(t *testing.T, f *Family, k *Kernel) {
		for n := range 2*Max + 1 {
			// Each lane has its own state and alignment, and one ends at the guard.
			used := 1 + n%k.Lanes
			input := func(lane, size int) []byte { return data[len(data)-size-(lane+n)%used*1001:][:size] }
			if f == BLAKE3 {
				checkNodes(t, k, used, n, input)
			} else {
				checkStreams(t, f, k, used, f.BlockSize*(1+n), input)
				checkStreams(t, f, k, used, f.BlockSize*(staggerFrom+n), input)
			}
		}
	})
}

func checkStreams(t *testing.T, f *Family, k *Kernel, used, size int, input func(lane, size int) []byte) {
	var state State
	var want [Max]Chain
	for lane := range used {
		at := Position{Count: 1<<32 - uint64(lane*f.BlockSize)} // it carries into the high half
		copy(want[lane][:f.words*f.wordSize], input(lane, 999))
		state.Put(f, lane, &want[lane])
		state.Feed(f, lane, input(lane, size), at)
		f.NewSingle().Run(&want[lane], input(lane, size), at)
	}
	k.Run(f, &state, used, size)
	for lane := range used {
		var got Chain
		state.Get(f, lane, &got)
		if got != want[lane] {
			t.Errorf("%d bytes in lane %d of %d: got %x, want %x", size, lane, used, got, want[lane])
		}
	}
}

func checkNodes(t *testing.T, k *Kernel, used, n int, input func(lane, size int) []byte) {
	compress := func(k *Kernel) (chunks, parents [Max]CV) {
		var nodes Nodes
		for lane := range used {
			length := ChunkSize - lane*n*32%ChunkSize
			nodes.put(&chunks[lane], &input(lane, ChunkSize)[0], node{length, 1<<32 - 2 + uint64(lane), chunkStart, chunkEnd})
		}
		nodes.run(k)
		for lane := range used {
			nodes.put(&parents[lane], &input(lane, 64)[0], node{64, 0, parent, Flags(lane%2) * Root})
		}
		nodes.run(k)
		return chunks, parents
	}
	chunks, parents := compress(k)
	if wantChunks, wantParents := compress(nil); chunks != wantChunks || parents != wantParents {
		t.Errorf("%d lanes: got %x and %x, want %x and %x", used, chunks, parents, wantChunks, wantParents)
	}
}

// A chunk's number outgrows 32 bits at 4 TiB, which no other test reaches.
func TestRunsOfChunksMatchSingleChunks(t *testing.T) {
	const first = 1<<32 - Max - 3
	data, portable := guarded(t, 64*ChunkSize), &Nodes{Plan: &Plan{Width: 1}}
	var got, want [64]CV
	for i := range want {
		portable.Chunk(&want[i], (*[ChunkSize]byte)(data[i*ChunkSize:]), ChunkSize, first+uint64(i), 0)
	}
	for _, k := range append(BLAKE3.Kernels(AVX512), nil) {
		nodes := &Nodes{Plan: &Plan{Width: 1}}
		if k != nil {
			nodes.Plan.Width, nodes.Plan.Kernels[Max] = k.Lanes, k
		}
		clear(got[:])
		nodes.Chunks(got[:], data, first)
		if got != want {
			t.Errorf("%v: got %x, want %x", k, got, want)
		}
	}
}

func TestLongRunsMatchSingleChunks(t *testing.T) {
	if highestLevel() < AVX512 {
		t.Skip("SKIPPED: this build or CPU has no AVX-512")
	}
	const most = 2*longRun + 1
	all, portable := guarded(t, 128*ChunkSize), &Nodes{Plan: &Plan{Width: 1}}
	long := &Nodes{Plan: &Plan{Width: 1, longRunsWin: func() bool { return true }}}
	for _, first := range []uint64{longRunsFrom, 7<<32 + 1, 1<<32 - longRun - 1, 1<<32 - longRun, 1<<32 - longRun + 1, 1<<32 - 1} {
		for _, count := range []int{longRun - 1, longRun, longRun + 1, 2 * longRun, most} {
			var got, want [most]CV
			data := all[len(all)-count*ChunkSize-count%2:] // at the guard, or out of alignment
			long.Chunks(got[:count], data, first)
			portable.Chunks(want[:count], data, first)
			if got != want {
				t.Errorf("%d chunks from %d: got %x, want %x", count, first, got, want)
			}
		}
	}
}

// A file that is cut short under its mapping raises SIGBUS in a kernel, whose frame the
// runtime must be able to unwind.
func TestFaultsInKernelsBecomePanics(t *testing.T) {
	const size = 64 << 10 // a multiple of any page size
	file, err := os.Create(filepath.Join(t.TempDir(), "short"))
	must(err)
	defer file.Close()
	must(file.Truncate(size))
	mapping, err := unix.Mmap(int(file.Fd()), 0, 2*size, unix.PROT_READ, unix.MAP_SHARED)
	must(err)
	defer unix.Munmap(mapping)
	mustFault := func(t *testing.T, run func()) {
		defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
		defer func() {
			cause := recover()
			if err, ok := cause.(runtime.Error); !ok || !strings.Contains(err.Error(), "invalid memory address") {
				t.Errorf("got %v, want a fault", cause)
			}
		}()
		run()
	}
	eachKernel(t, func(t *testing.T, f *Family, k *Kernel) {
		mustFault(t, func() { runner(f, k)(mapping[size-ChunkSize:], 0, 16*ChunkSize) })
	})
	if highestLevel() == AVX512 {
		mustFault(t, func() { compressLongRun(make([]CV, longRun), mapping[size-ChunkSize:], 0) })
	}
}

func TestOnlyWrongKernelsAreDropped(t *testing.T) {
	eachKernel(t, func(t *testing.T, f *Family, k *Kernel) {
		if !newTrial(f).agrees(k) {
			t.Error("a sound kernel would be dropped")
		}
		// This one is wrong in its last lane only, and after the check takes no time.
		wrong, calls := *k, 0
		wrong.fn = func(rows *[rowCount][64]byte, data *[Max]*byte, size int) {
			if calls++; calls > 1 {
				return
			}
			k.fn(rows, data, size)
			if last := k.Lanes - 1; f == BLAKE3 {
				rows[rowOutput+last/2][32*(last%2)] ^= 1
			} else {
				rows[f.words-1][f.wordSize*last] ^= 1
			}
		}
		if p := Calibrate(f, []*Kernel{&wrong}); slices.Contains(p.Kernels[:], &wrong) {
			t.Error("a wrong kernel was chosen")
		}
	})
}

func TestContenders(t *testing.T) {
	solo, wideSolo := &Kernel{Lanes: 1, level: AVX2}, &Kernel{Lanes: 1, level: AVX512}
	four, eight, wideEight := &Kernel{Lanes: 4, level: AVX2}, &Kernel{Lanes: 8, level: AVX2}, &Kernel{Lanes: 8, level: AVX512}
	got := contenders([]*Kernel{solo, wideSolo, four, eight, wideEight})
	if want := []*Kernel{solo, wideSolo, four, wideEight}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestChoose(t *testing.T) {
	pair, wide := &Kernel{Lanes: 2}, &Kernel{Lanes: 16}
	p := choose([]*Kernel{pair, wide}, []float64{120, 500}, 100)
	for busy, want := range map[int]*Kernel{1: nil, 2: pair, 8: pair, 9: wide, 16: wide} {
		if p.Kernels[busy] != want {
			t.Errorf("%d streams: got %v, want %v", busy, p.Kernels[busy], want)
		}
	}
	if p := choose([]*Kernel{wide}, []float64{1700}, 100); p.Width != 1 || p.Kernels[16] != nil {
		t.Error("chose lanes that lose to one stream")
	}
	for _, c := range []struct {
		level  Level
		cost   float64
		chosen bool
	}{{AVX2, 103, true}, {AVX2, 130, false}, {NEON, 103, false}, {NEON, 90, true}} {
		solo := &Kernel{Lanes: 1, level: c.level}
		if p := choose([]*Kernel{solo}, []float64{c.cost}, 100); (p.Kernels[1] == solo) != c.chosen {
			t.Errorf("one lane, %+v: got %v", c, p.Kernels[1])
		}
	}
}

// BenchmarkKernels takes its data from the core's cache, as after a read, and from
// memory, as from a mapped file.
func BenchmarkKernels(b *testing.B) {
	const size = 16 << 10
	for _, from := range []struct {
		name string
		span int
	}{{"cache", size}, {"memory", 16 << 20}} {
		data := bytes.Repeat([]byte{1}, Max*from.span)
		for _, f := range families {
			for _, k := range append(f.Kernels(AVX512), nil) {
				name, lanes := "single", 1
				if k != nil {
					name, lanes = k.Name, k.Lanes
				}
				b.Run(from.name+"/"+f.Name+"/"+name, func(b *testing.B) {
					run, at, size := runner(f, k), 0, size-size%f.BlockSize
					b.SetBytes(int64(size * lanes))
					for b.Loop() {
						run(data[at:], from.span, size)
						if at += size; at+size > from.span {
							at = 0
						}
					}
				})
			}
		}
	}
}

// BenchmarkEightBlocks is short enough for model-arm64 to trace every instruction.
func BenchmarkEightBlocks(b *testing.B) {
	const size = 8 * 64
	data := make([]byte, Max*size)
	for _, f := range []*Family{MD5, SHA1, SHA256} {
		for _, k := range append([]*Kernel{nil}, f.Kernels(AVX512)...) {
			name := "single x1"
			if k != nil {
				name = k.Name
			}
			b.Run(f.Name+"/"+name, func(b *testing.B) {
				for run := runner(f, k); b.Loop(); {
					run(data, size, size)
				}
			})
		}
	}
}

// runner returns a function that hashes size bytes in each lane, stride apart.
func runner(f *Family, k *Kernel) func(data []byte, stride, size int) {
	switch {
	case f == BLAKE3:
		nodes, out := &Nodes{Plan: &Plan{Width: 1}}, make([]CV, 64)
		if k != nil {
			nodes.Plan.Width, nodes.Plan.Kernels[Max] = k.Lanes, k
		}
		return func(data []byte, stride, size int) {
			for lane := range nodes.Plan.Width {
				nodes.Chunks(out[:size/ChunkSize], data[lane*stride:], 0)
			}
		}
	case k == nil:
		single, chain := f.NewSingle(), new(Chain)
		return func(data []byte, _, size int) { single.Run(chain, data[:size], Position{}) }
	}
	state := new(State)
	return func(data []byte, stride, size int) {
		for lane := range k.Lanes {
			state.Feed(f, lane, data[lane*stride:][:size], Position{})
		}
		k.Run(f, state, k.Lanes, size)
	}
}
