package disk

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func (e *Elevator) addAt(turn, address uint64, size int64) {
	e.Add(Request{turn, Position{Address: address}, size})
}

func (e *Elevator) rest() (turns []uint64) {
	for e.Sweeping() {
		turns = append(turns, e.Next())
	}
	return turns
}

func TestOnlyWhatIsAheadJoinsASweep(t *testing.T) {
	var e Elevator
	e.addAt(0, 90, 1)
	e.addAt(1, 50, 1)
	if e.Begin(true) || !e.Begin(false) || e.Next() != 1 {
		t.Fatal("a sweep should begin, at the lowest address, once no more are coming")
	}
	e.addAt(2, 40, 1)
	e.addAt(3, 60, 1)
	first := e.rest()
	e.Begin(false)
	if second := e.rest(); !slices.Equal(first, []uint64{3, 0}) || !slices.Equal(second, []uint64{2}) {
		t.Errorf("got %v and then %v", first, second)
	}
}

func TestSweepsAreBoundedAndTakeTheEarliest(t *testing.T) {
	for size, want := range map[int64][]int{
		1:              {firstSweep, sweepFiles, 3992},
		sweepBytes / 3: {3, 3, 1},
		2 * sweepBytes: {1, 1},
	} {
		var e Elevator
		random := rand.New(rand.NewPCG(1, 1))
		var addresses []uint64
		for _, n := range want {
			for range n {
				addresses = append(addresses, random.Uint64())
				e.addAt(uint64(len(addresses)-1), addresses[len(addresses)-1], size)
			}
		}
		given := 0
		for _, n := range want {
			e.Begin(false)
			var visited []uint64
			turns := e.rest()
			for _, turn := range turns {
				visited = append(visited, addresses[turn])
			}
			if given += n; len(turns) != n || slices.Max(turns) != uint64(given-1) || !slices.IsSorted(visited) {
				t.Fatalf("size %d: a sweep of %d up to turn %d, want %d in order", size, len(turns), slices.Max(turns), n)
			}
		}
	}
}

func TestASweepEndsHoweverManyComeAhead(t *testing.T) {
	var e Elevator
	e.addAt(0, 1<<60, 1)
	e.addAt(1, 1, 1)
	e.Begin(false)
	for turn := uint64(2); e.Next() != 0; turn++ {
		if e.addAt(turn, turn, 1); turn > 2*firstSweep {
			t.Fatal("the first file is still waiting")
		}
	}
}

func TestAddressGoesWithTheOffset(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "file"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	file.Write(make([]byte, 100))
	file.Sync()
	start, known := Address(int(file.Fd()), 0)
	if !known {
		t.Skip("this file system does not tell")
	}
	if later, _ := Address(int(file.Fd()), 50); later != start+50 {
		t.Errorf("the addresses are %d and %d", start, later)
	}
	if _, known := Address(int(file.Fd()), 1<<20); known {
		t.Error("there is data past the end")
	}
}
