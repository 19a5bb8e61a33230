package listtext

import (
	"bufio"
	"io"
	"sync"
)

// BufferSize is that of a [Buffer].
const BufferSize = 64 << 10

// A delivery may have thousands of lists, each far smaller than the buffers that it is read through.
var buffers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, BufferSize) }}

// Buffer returns a buffered reader, which may be given to [Release] when it is done with.
func Buffer(r io.Reader) *bufio.Reader {
	in := buffers.Get().(*bufio.Reader)
	in.Reset(r)
	return in
}

// Release lets another list have a buffer.
func Release(in *bufio.Reader) {
	in.Reset(nil)
	buffers.Put(in)
}
