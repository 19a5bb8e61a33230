package main

import "slices"

// The Cortex-A53 and A55 run instructions in the order given, and wait for each operand.
// So independent work has to be put between an instruction and the use of its result.

// A task is an instruction's place among those that must come before and after it.
type task struct {
	instruction
	followers []follower
	awaited   int // how many that must come before it have yet to
	ready     int // the cycle at which its operands are there
	path      int // cycles from its start to the end of the block, at the least
}

type follower struct {
	*task
	delay int
}

func (t *task) follow(earlier *task, delay int) {
	if earlier != nil && earlier != t {
		earlier.followers = append(earlier.followers, follower{t, delay})
		t.awaited++
	}
}

// A place is a register or an address.
type place struct {
	bank     bank
	register int
	memory   address
}

// places returns what an instruction reads or writes, and the one that it writes.
func (in instruction) places() (used []place, written place) {
	for _, x := range in.operands {
		used = append(used, place{bank: x.bank, register: x.register})
	}
	if in.memory != (address{}) {
		used = append(used, place{memory: in.memory})
	}
	if in.result == nil {
		return used, place{memory: in.memory}
	}
	return used, used[len(in.operands)-1]
}

// link makes each instruction follow the last write of every place that it uses, and
// the reads of the one that it writes.
func link(instructions []instruction) (tasks []*task) {
	writer, readers := map[place]*task{}, map[place][]*task{}
	for _, in := range instructions {
		t := &task{instruction: in}
		used, written := in.places()
		for _, p := range used {
			if w := writer[p]; w != nil {
				t.follow(w, w.latency)
			}
			readers[p] = append(readers[p], t)
		}
		for _, r := range readers[written] {
			t.follow(r, 0)
		}
		writer[written], readers[written] = t, nil
		tasks = append(tasks, t)
	}
	for _, t := range slices.Backward(tasks) {
		for _, f := range t.followers {
			t.path = max(t.path, f.delay+f.path)
		}
	}
	return tasks
}

// schedule orders instructions, which have their registers, for a core that starts two
// in a cycle. Of those that need not wait, the one with the longest path goes first.
func schedule(instructions []instruction) (ordered []instruction) {
	const width = 2
	candidates := slices.DeleteFunc(link(instructions), func(t *task) bool { return t.awaited > 0 })
	for slot := 0; len(candidates) > 0; slot++ {
		cycle, best := slot/width, -1
		for i, t := range candidates {
			if t.ready <= cycle && (best < 0 || t.path > candidates[best].path) {
				best = i
			}
		}
		if best < 0 {
			continue
		}
		t := candidates[best]
		candidates, ordered = slices.Delete(candidates, best, best+1), append(ordered, t.instruction)
		for _, f := range t.followers {
			f.ready = max(f.ready, cycle+f.delay)
			if f.awaited--; f.awaited == 0 {
				candidates = append(candidates, f.task)
			}
		}
	}
	return ordered
}
