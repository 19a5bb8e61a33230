package cli

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/console"
	"github.com/kdigest/kdigest/internal/speed"
)

// clearLead is by how much a back end must win to be worth choosing by hand.
const clearLead = 1.1

func (in *invocation) speed() (err error) {
	if err := checkSIMD(); err != nil {
		return err
	}
	algorithms := append(digest.All(), digest.Builtin("hmac-sha256"))
	if len(in.operands) > 0 {
		if algorithms, err = lookupAll(strings.Join(in.operands, ",")); err != nil {
			return err
		}
	}
	in.Watch(console.Watch{ExpectOutput: true})
	if !in.json {
		heading := fmt.Sprintf("%-36s", "MB/s on one core, by chunk size")
		for _, size := range speed.Sizes {
			heading += fmt.Sprintf("%8s", sizeName(size))
		}
		in.PrintText(heading + "\n")
	}
	var choices, refusals []string
	refused := map[string][]string{}
	for _, a := range algorithms {
		if a.NeedsKey() {
			if a, err = a.WithKey(make([]byte, 16)); err != nil {
				return err
			}
		}
		var kernel, cpu float64
		if driver, refusal := kernelOffer(a); refusal == "" {
			rates, err := speed.Kernel(a)
			if err != nil {
				return fmt.Errorf("%s in the kernel: %w", a.Name(), err)
			}
			kernel = in.printRates(a, "kernel", driver, rates)
		} else if in.json {
			in.Print(console.Object(nil).Text("algorithm", a.Name()).Text("backend", "kernel").Text("error", refusal).Line())
		} else if refused[refusal] = append(refused[refusal], a.Name()); len(refused[refusal]) == 1 {
			refusals = append(refusals, refusal)
		}
		if a.Code() != "" {
			cpu = in.printRates(a, "cpu", "", speed.Single(a))
		}
		if _, lanes, ok := strings.Cut(a.Code(), "lanes: "); ok {
			cpu = max(cpu, in.printRates(a, "lanes", lanes, speed.Lanes(a)))
		}
		switch auto := a.BackendFor(math.MaxInt64); {
		case auto == digest.CPU && kernel > clearLead*cpu:
			choices = append(choices, a.Name()+"=kernel")
		case auto == digest.Kernel && cpu > clearLead*kernel:
			choices = append(choices, a.Name()+"=cpu")
		}
	}
	advice := strings.Join(choices, ",")
	if advice == "" {
		advice = "auto"
	}
	if in.json {
		in.Print(console.Object(nil).Text("KDIGEST_BACKEND", advice).Line())
		return nil
	}
	for _, refusal := range refusals {
		in.PrintText("\nNo kernel row for " + strings.Join(refused[refusal], ", ") + ":\n  " + refusal + "\n")
	}
	in.PrintText("\nFor this machine:\nKDIGEST_BACKEND=" + advice + "\n")
	return nil
}

// printRates returns the rate at the chunk size in which files are read.
func (in *invocation) printRates(a *digest.Algorithm, path, code string, rates speed.Rates) float64 {
	row := fmt.Sprintf("%-11s %-24s", a.Name(), path+" "+code)
	for i, rate := range rates {
		row += fmt.Sprintf("%8.0f", rate/1e6)
		if in.json {
			o := console.Object(nil).Text("algorithm", a.Name()).Text("backend", path)
			if code != "" {
				o = o.Text("driver", code)
			}
			in.Print(o.Int("chunk", int64(speed.Sizes[i])).Float("mb_per_s", rate/1e6).Line())
		}
	}
	if !in.json {
		in.PrintText(row + "\n")
	}
	return rates[slices.Index(speed.Sizes, 256<<10)]
}

func sizeName(size int) string {
	switch {
	case size >= 1<<20:
		return fmt.Sprint(size>>20, " MiB")
	case size >= 1<<10:
		return fmt.Sprint(size>>10, " KiB")
	}
	return fmt.Sprint(size, " B")
}
