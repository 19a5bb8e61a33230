// Package requeue reads some files of a run again, once their first results have
// shown how, and keeps the order.
package requeue

import (
	"context"
	"iter"

	"github.com/kdigest/kdigest/queue"
)

// A Pass is a second look at steps of type T.
type Pass[T any] struct {
	// Job returns a job without algorithms for a step that stands as it is.
	Job func(*T) queue.Job
	// Done gives a step the result of its job.
	Done func(*T, *queue.Result)
	// Fail is told why the steps end early.
	Fail    func(error)
	Options queue.Options
}

// Over yields the steps, each of which lasts until the next. They pass through a queue
// only from the first that has a job, and are from then on yielded by another
// goroutine, one at a time.
func (p Pass[T]) Over(ctx context.Context, steps iter.Seq[*T]) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		var waiting chan queued[T]
		stopped := make(chan struct{})
		for step := range steps {
			job := p.Job(step)
			if waiting == nil && job.Algorithms == nil {
				if !yield(step) {
					return
				}
				continue
			}
			if waiting == nil {
				waiting = make(chan queued[T], 64)
				go p.drain(ctx, waiting, stopped, yield)
			}
			select {
			case waiting <- queued[T]{job, *step}:
				continue
			case <-stopped:
			}
			break
		}
		if waiting != nil {
			close(waiting)
			<-stopped
		}
	}
}

type queued[T any] struct {
	job  queue.Job
	step T
}

func (p Pass[T]) drain(ctx context.Context, waiting <-chan queued[T], stopped chan<- struct{}, yield func(*T) bool) {
	defer close(stopped)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	jobs := func(yield func(queue.Job, T) bool) {
		for {
			select {
			case next, more := <-waiting:
				if !more || !yield(next.job, next.step) {
					return
				}
			case <-ctx.Done():
				return
			}
		}
	}
	var r queue.Tagged[T]
	var err error
	for r, err = range queue.RunTagged(ctx, jobs, p.Options) {
		if err != nil {
			p.Fail(err)
			return
		}
		if r.Algorithms != nil {
			p.Done(&r.Tag, &r.Result)
		}
		if !yield(&r.Tag) {
			cancel() // the run waits for its feeder
			return
		}
	}
}
