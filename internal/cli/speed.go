package cli

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/cli/console"
	"github.com/kdigest/kdigest/internal/cli/speed"
)

// clearLead is by how much a back end must win to be worth choosing by hand.
const clearLead = 1.1

// A speedTable is the output of the speed command.
type speedTable struct {
	*invocation
	pathWidth int
	refusals  []string            // in the order met
	refused   map[string][]string // algorithms, by refusal
	choices   []string            // where --backend auto is not the best
}

func (in *invocation) speed() error {
	if err := checkSIMD(); err != nil {
		return err
	}
	algorithms, ciphers, err := speedSubjects(in.operands)
	if err != nil {
		return err
	}
	in.Watch(console.Watch{ExpectOutput: true})
	t := &speedTable{invocation: in, pathWidth: 24, refused: map[string][]string{}}
	if len(ciphers) > 0 {
		t.pathWidth = 32 // for names such as xts(ecb(aes-generic))
	}
	t.printHeading()
	for _, a := range algorithms {
		if err := t.measureHash(a); err != nil {
			return err
		}
	}
	for _, c := range ciphers {
		if err := t.measureCipher(c); err != nil {
			return err
		}
	}
	for _, refusal := range t.refusals {
		in.PrintText("\nNo kernel row for " + strings.Join(t.refused[refusal], ", ") + ":\n  " + refusal + "\n")
	}
	if len(algorithms) > 0 {
		t.printAdvice()
	}
	return nil
}

func speedSubjects(operands []string) (algorithms []*digest.Algorithm, ciphers []*speed.Cipher, err error) {
	if len(operands) == 0 {
		return append(digest.All(), digest.Builtin("hmac-sha256")), nil, nil
	}
	var hashes []string
	for _, name := range splitList(strings.Join(operands, ",")) {
		if c := speed.FindCipher(name); c == nil {
			hashes = append(hashes, name)
		} else if !slices.Contains(ciphers, c) {
			ciphers = append(ciphers, c)
		}
	}
	if len(hashes) > 0 {
		algorithms, err = lookupAll(strings.Join(hashes, ","))
	}
	return algorithms, ciphers, err
}

func (t *speedTable) measureHash(a *digest.Algorithm) (err error) {
	if a.NeedsKey() {
		if a, err = a.WithKey(make([]byte, 16)); err != nil {
			return err
		}
	}
	var kernel, cpu float64
	if driver, refusal := kernelOffer(a); refusal != "" {
		t.noKernelRow(a.Name(), refusal)
	} else {
		rates, err := speed.Kernel(a)
		if err != nil {
			return fmt.Errorf("%s in the kernel: %w", a.Name(), err)
		}
		kernel = t.printRates(a.Name(), "kernel", driver, rates)
	}
	if a.Code() != "" {
		cpu = t.printRates(a.Name(), "cpu", "", speed.Single(a))
	}
	if _, lanes, ok := strings.Cut(a.Code(), "lanes: "); ok {
		cpu = max(cpu, t.printRates(a.Name(), "lanes", lanes, speed.Lanes(a)))
	}
	switch auto := a.BackendFor(math.MaxInt64); {
	case auto == digest.CPU && kernel > clearLead*cpu:
		t.choices = append(t.choices, a.Name()+"=kernel")
	case auto == digest.Kernel && cpu > clearLead*kernel:
		t.choices = append(t.choices, a.Name()+"=cpu")
	}
	return nil
}

func (t *speedTable) measureCipher(c *speed.Cipher) error {
	drivers, err := c.Drivers()
	if err != nil {
		t.noKernelRow(c.Name, err.Error())
	}
	for _, d := range drivers {
		driver := cmp.Or(d.Name, unnamedDriver)
		rates, err := c.Kernel(d)
		if err != nil {
			return fmt.Errorf("%s in the kernel, by %s: %w", c.Name, driver, err)
		}
		t.printRates(c.Name, "kernel", driver, rates)
	}
	rates, err := c.Go()
	if err != nil {
		return fmt.Errorf("%s: %w", c.Name, err)
	}
	t.printRates(c.Name, "cpu", "", rates)
	return nil
}

func (t *speedTable) noKernelRow(name, refusal string) {
	if t.json {
		t.Print(console.Object(nil).Text("algorithm", name).Text("backend", "kernel").Text("error", refusal).Line())
		return
	}
	if t.refused[refusal] == nil {
		t.refusals = append(t.refusals, refusal)
	}
	t.refused[refusal] = append(t.refused[refusal], name)
}

func (t *speedTable) printHeading() {
	if t.json {
		return
	}
	heading := fmt.Sprintf("%-*s", 12+t.pathWidth, "MB/s on one core, by chunk size")
	for _, size := range speed.Sizes {
		heading += fmt.Sprintf("%8s", sizeName(size))
	}
	t.PrintText(heading + "\n")
}

// printRates returns the rate at the chunk size in which files are read.
func (t *speedTable) printRates(name, path, code string, rates speed.Rates) float64 {
	row := fmt.Sprintf("%-11s %-*s", name, t.pathWidth, path+" "+code)
	for i, rate := range rates {
		row += fmt.Sprintf("%8.0f", rate/1e6)
		if t.json {
			o := console.Object(nil).Text("algorithm", name).Text("backend", path)
			if code != "" {
				o = o.Text("driver", code)
			}
			t.Print(o.Int("chunk", int64(speed.Sizes[i])).Float("mb_per_s", rate/1e6).Line())
		}
	}
	if !t.json {
		t.PrintText(row + "\n")
	}
	return rates[slices.Index(speed.Sizes, 256<<10)]
}

func (t *speedTable) printAdvice() {
	advice := cmp.Or(strings.Join(t.choices, ","), "auto")
	if t.json {
		t.Print(console.Object(nil).Text("KDIGEST_BACKEND", advice).Line())
	} else {
		t.PrintText("\nFor this machine:\nKDIGEST_BACKEND=" + advice + "\n")
	}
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
