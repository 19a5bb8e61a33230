package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/cli/console"
)

const unnamedDriver = "unnamed driver"

// kernelOffer returns the driver that would run an algorithm, or why none would.
func kernelOffer(a *digest.Algorithm) (driver, refusal string) {
	if _, err := a.On(digest.Kernel); err != nil {
		return "", errors.Unwrap(err).Error()
	}
	if driver = a.Driver(); driver == "" {
		driver = unnamedDriver
	}
	return driver, ""
}

func (in *invocation) listAlgorithms() error {
	if len(in.operands) > 0 {
		return usageError("algorithms takes no operands")
	}
	if err := checkSIMD(); err != nil {
		return err
	}
	const row = "%-12s %4v  %-28s %-20s %s\n"
	if !in.json {
		in.PrintText(fmt.Sprintf(row, "ALGORITHM", "BITS", "CPU", "KERNEL", "AUTO"))
	}
	var refusals []string
	for _, a := range digest.All() {
		driver, refusal := kernelOffer(a)
		auto, why := "cpu", "fast code"
		switch {
		case a.BackendFor(math.MaxInt64) == digest.Kernel:
			auto, why = "kernel", "past 100 kB, for want of fast code"
		case !strings.HasPrefix(a.Code(), "assembly"):
			why = "the kernel lacks it"
		}
		if in.json {
			o := console.Object(nil).Text("algorithm", a.Name()).Int("bits", int64(8*a.Size())).Text("cpu", a.Code())
			if refusal == "" {
				o = o.Text("kernel", driver)
			} else {
				o = o.Text("kernel_error", refusal)
			}
			in.Print(o.Text("auto", auto).Text("why", why).Line())
			continue
		}
		if refusal != "" {
			if !slices.Contains(refusals, refusal) {
				refusals = append(refusals, refusal)
			}
			driver = fmt.Sprintf("no (%d)", slices.Index(refusals, refusal)+1)
		}
		in.PrintText(fmt.Sprintf(row, a.Name(), 8*a.Size(), a.Code(), driver, auto+": "+why))
	}
	if in.json {
		return nil
	}
	in.PrintText("\n")
	for i, refusal := range refusals {
		in.PrintText(fmt.Sprintf("(%d) %s\n", i+1, refusal))
	}
	in.PrintText("hmac-ALG takes --key-file. Any other name, such as sm3 or cmac(aes), goes to the kernel.\n")
	return nil
}
