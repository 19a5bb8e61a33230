// Bench measures kdigest against its peers, and prints the tables of
// docs/performance.md. Run it with `make bench`.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

var (
	kdigest = flag.String("kdigest", "./kdigest", "the program to measure")
	dataDir = flag.String("dir", "build/_bench", "where the workloads are kept; about 7 GB, on a real disk")
	only    = flag.String("only", "", "measure only the rows whose \"table: name\" matches this regular expression")
	rounds  = flag.Int("rounds", 5, "how many times to run each command")
	docs    = flag.String("docs", "", "rewrite the tables and the chart in this folder")
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	flag.Parse()
	if *docs != "" && *only != "" {
		log.Fatal("-docs needs every row, so it does not go with -only")
	}
	program := must(os.ReadFile(*kdigest))
	docsDir := must(filepath.Abs(*docs))
	check(os.MkdirAll(*dataDir, 0o777))
	check(os.Chdir(*dataDir))
	// An installed copy, like the peers: the linker's own output takes more page faults.
	*kdigest = must(filepath.Abs("kdigest"))
	check(os.WriteFile(*kdigest, program, 0o777))
	pinToTwoCores()

	r := &report{filter: regexp.MustCompile(*only), sections: map[string]string{}}
	r.section("machine", machine)
	r.section("engine", engineTable)
	r.section("per-core", perCoreTable)
	r.section("shapes", shapesTable)
	r.section("one-small", oneSmallTable)
	r.section("backups", backupsTable)
	r.section("memory", memoryTable)
	if *docs != "" {
		r.publish(docsDir)
	}
}

// pinToTwoCores binds this thread, and so every command that it starts.
func pinToTwoCores() {
	runtime.LockOSThread()
	var allowed, chosen unix.CPUSet
	check(unix.SchedGetaffinity(0, &allowed))
	taken := map[string]bool{}
	for cpu := 0; cpu < 1024 && chosen.Count() < 2; cpu++ {
		siblings, _ := os.ReadFile(fmt.Sprintf("/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu))
		if allowed.IsSet(cpu) && !taken[string(siblings)] {
			chosen.Set(cpu)
			taken[string(siblings)] = len(siblings) > 0
		}
	}
	if chosen.Count() < 2 {
		chosen = allowed
	}
	check(unix.SchedSetaffinity(0, &chosen))
}

func machine(r *report) {
	info := string(must(os.ReadFile("/proc/cpuinfo")))
	field := func(name string) string {
		if m := regexp.MustCompile(`(?m)^` + name + `\s*: (.*)`).FindStringSubmatch(info); m != nil {
			return m[1]
		}
		return "unknown"
	}
	features := regexp.MustCompile(`\b(avx2|avx512f|sha_ni)\b`).FindAllString(field("flags"), -1)
	version := func(args ...string) string {
		return regexp.MustCompile(`\d+\.\d+(\.\d+)?`).FindString(command{args: args}.output())
	}
	r.print(fmt.Sprintf("Measured on %s: %s (family %s, model %s; %s), Linux %s, %s. ", time.Now().Format(time.DateOnly), field("model name"), field("cpu family"), field("model"),
		strings.Join(features, ", "), version("uname", "-r"), runtime.Version()))
	r.print(fmt.Sprintf("Peers: coreutils %s, OpenSSL %s, RHash %s, b3sum %s.\n", version("sha1sum", "--version"), version("openssl", "version"), version("rhash", "--version"), version("b3sum", "--version")))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
