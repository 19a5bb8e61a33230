// Package speed measures how fast each back end hashes, or encrypts, data in memory.
package speed

import (
	"io"
	"slices"
	"time"

	"github.com/kdigest/kdigest/digest"
)

// Sizes are the chunk sizes measured. Each chunk is a message with its own digest.
var Sizes = []int{512, 2 << 10, 8 << 10, 32 << 10, 256 << 10, 1 << 20}

const (
	trials    = 3
	trialTime = 6 * time.Millisecond
	streams   = 16
)

// Rates are bytes a second on one core, for each of Sizes.
type Rates []float64

func counting(n int) []byte {
	data := make([]byte, n)
	for i := range data {
		data[i] = byte(i % 251)
	}
	return data
}

// measure keeps the best of a few trials. Each call of hash does n messages.
func measure(n int, hash func(message []byte) error) (rates Rates, err error) {
	data := counting(slices.Max(Sizes))
	for _, size := range Sizes {
		best := 0.0
		for range trials {
			done, start := 0, time.Now()
			for time.Since(start) < trialTime {
				for range max(32<<10/(n*size), 1) { // reading the clock takes time too
					if err := hash(data[:size]); err != nil {
						return nil, err
					}
					done += n * size
				}
			}
			best = max(best, float64(done)/time.Since(start).Seconds())
		}
		rates = append(rates, best)
	}
	return rates, nil
}

// Kernel measures an AF_ALG socket.
func Kernel(a *digest.Algorithm) (Rates, error) {
	a, err := a.On(digest.Kernel)
	if err != nil {
		return nil, err
	}
	h, err := a.New()
	if err != nil {
		return nil, err
	}
	defer h.(io.Closer).Close()
	return measure(1, func(message []byte) error {
		_, err := h.Write(message)
		h.Reset() // receives the digest, where Sum would first clone the socket
		return err
	})
}

// Single measures the CPU on one message at a time.
func Single(a *digest.Algorithm) Rates { return batch(a, 1) }

// Lanes measures the CPU with enough messages to fill every lane.
func Lanes(a *digest.Algorithm) Rates { return batch(a, streams) }

func batch(a *digest.Algorithm, n int) Rates {
	var b digest.Batch
	all := make([]*digest.Stream, n)
	for i := range all {
		all[i] = a.NewStream()
	}
	sum := make([]byte, 0, a.Size())
	rates, _ := measure(n, func(message []byte) error {
		for _, s := range all {
			s.Reset()
			b.Write(s, message)
			b.End(s)
		}
		for b.Run(true) {
		}
		for _, s := range all {
			s.Sum(sum)
		}
		return nil
	})
	return rates
}
