package disk

import "fmt"

// A ReadError is a failure to read a stored file, and the first byte that was not had.
type ReadError struct {
	Offset int64
	Err    error
}

func (e *ReadError) Error() string { return fmt.Sprintf("%v at byte %d", e.Err, e.Offset) }
func (e *ReadError) Unwrap() error { return e.Err }
