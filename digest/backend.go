package digest

import (
	"fmt"
	"runtime"
	"strings"

	"github.com/kdigest/kdigest/digest/internal/lanes"
	"golang.org/x/sys/cpu"
)

// A Backend says who hashes.
type Backend int

const (
	Auto   Backend = iota // the faster of the two, falling back silently
	CPU                   // this process, with SIMD lanes where they pay
	Kernel                // AF_ALG
)

// kernelFrom is the input size from which AF_ALG repays its system calls, when
// the alternative is portable Go.
const kernelFrom = 100_000

// On returns the algorithm on the given back end. If that back end cannot run
// it, the error gives the cause and the cure.
func (a *Algorithm) On(backend Backend) (*Algorithm, error) {
	if a.parts != nil {
		return nil, errOnlyStreams
	}
	if a.base == nil {
		if backend == CPU {
			return nil, fmt.Errorf("only the kernel back end has %s", a.name)
		}
		return a, nil
	}
	b := *a
	b.backend = backend
	if backend == Kernel {
		l, err := bind(b.kernel.name)
		if err != nil {
			return nil, fmt.Errorf("%s on the kernel back end: %w", a.name, err)
		}
		l.Close()
	}
	return &b, nil
}

// Backend returns what [Algorithm.On] chose. It is Kernel for an algorithm that
// only the kernel has, and otherwise Auto at first.
func (a *Algorithm) Backend() Backend { return a.backend }

// BackendFor returns CPU or Kernel: who should hash an input of that size. Auto
// asks the kernel only if this build has no fast code for the algorithm.
func (a *Algorithm) BackendFor(size int64) Backend {
	switch {
	case a.backend != Auto:
		return a.backend
	case size > kernelFrom && a.kernel.name != "" && !a.hasFastCode() && kernelHas(a.kernel.name):
		return Kernel
	}
	return CPU
}

// Code describes, for people, what the CPU back end runs for this algorithm on
// this machine. It is empty if only the kernel has it.
func (a *Algorithm) Code() string {
	switch {
	case a.base == nil:
		return ""
	case !a.hasFastCode():
		return "portable Go"
	case a.hasLanes():
		if plan := planFor(a.base.family); plan.Width > 1 {
			return "assembly, lanes: " + plan.Kernels[plan.Width].Name
		}
	}
	return "assembly"
}

// hasFastCode counts the lanes, as an arm64 CPU without the SHA instructions has
// kernels for one stream and for several where Go's library has no assembly.
func (a *Algorithm) hasFastCode() bool { return a.base.assembly.present() || a.hasLanes() }

var kernelNames memo[string, bool]

func kernelHas(name string) bool {
	return kernelNames.get(name, func() bool {
		l, err := bind(name)
		if err == nil {
			l.Close()
		}
		return err == nil
	})
}

// An assembly lists the architectures on which a library has accelerated code.
type assembly string

const (
	asmMD5    assembly = "386 amd64 arm arm64 loong64 ppc64 ppc64le riscv64 s390x"
	asmSHA1   assembly = "386 amd64 arm arm64 loong64 s390x"
	asmSHA256 assembly = "386 amd64 arm64 loong64 ppc64 ppc64le riscv64 s390x"
	asmSHA512 assembly = "amd64 arm64 loong64 ppc64 ppc64le riscv64 s390x"
	asmSHA3   assembly = "amd64 s390x"
	asmCRC    assembly = "amd64 arm64 loong64 ppc64le s390x"
	asmCRC64  assembly = "amd64 clmul" // the second word sets it apart from asmAMD64
	asmXXH    assembly = "amd64 arm64"
	asmVector assembly = "arm64 amd64" // NEON or AVX2
	asmAMD64  assembly = "amd64"
	asmNone   assembly = ""
)

// present reports whether that code is in this build and runs on this CPU.
func (a assembly) present() bool {
	if purego || !strings.Contains(" "+string(a)+" ", " "+runtime.GOARCH+" ") {
		return false
	}
	onARM64 := runtime.GOARCH == "arm64"
	hasAVX2 := runtime.GOARCH != "amd64" || cpu.X86.HasAVX2
	switch a {
	case asmVector:
		return hasAVX2
	case asmCRC64:
		return lanes.FoldsCRC64()
	case asmSHA1:
		return hasAVX2 && (!onARM64 || cpu.ARM64.HasSHA1)
	case asmSHA256:
		return hasAVX2 && (!onARM64 || cpu.ARM64.HasSHA2)
	case asmSHA512:
		return hasAVX2 && (!onARM64 || cpu.ARM64.HasSHA512)
	}
	return true
}
