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
	program   = flag.String("kdigest", "./kdigest", "the program to measure")
	dataDir   = flag.String("dir", "build/_bench", "where the workloads are kept; about 7 GB, on a real disk")
	only      = flag.String("only", "", "measure only the rows whose \"table: name\" matches this regular expression")
	rounds    = flag.Int("rounds", 5, "how many times to run each command")
	withPeers = flag.Bool("peers", true, "race the peers")
	against   = flag.String("against", "", "race this commit too, built from the history; not with -docs")
	quick     = flag.Bool("quick", false, "take three rounds, each with only the peer that led its trial")
	docs      = flag.String("docs", "", "rewrite each table that was measured whole in this folder, with the chart and the README above it")
	mountAt   = flag.String("slow-mount", "", "only serve the slow mount at this directory, until interrupted")
	profileTo = flag.String("profile", "", "only run kdigest's code on the arguments, and write a CPU profile to this file")
)

// kdigest is an installed copy, like the peers: the linker's own output takes more
// page faults. It lies in scratch, with whatever it writes.
var scratch, kdigest string

var sections = []struct {
	name    string
	measure func(*report)
}{
	{"machine", machine}, {"jobs", jobsTable}, {"lanes", lanesTable}, {"per-core", perCoreTable}, {"one-small", oneSmallTable},
	{"backups", backupsTable}, {"scrub", scrubTable}, {"history", historyTable}, {"metadata", metadataTable}, {"copy", copyTable}, {"hard-disk", hardDiskTable},
	{"serial", serialTable}, {"memory", memoryTable}, {"many-files", manyFilesTable},
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	flag.Parse()
	if !attempt("stopped", run) {
		os.Exit(1)
	}
}

func run() {
	if *profileTo != "" {
		profile(*profileTo, flag.Args())
		return
	}
	*dataDir = must(filepath.Abs(*dataDir))
	check(os.MkdirAll(*dataDir, 0o777))
	if *mountAt != "" {
		serveByHand(must(filepath.Abs(*mountAt)))
		return
	}
	r := &report{filter: regexp.MustCompile(*only)}
	if *quick {
		*rounds = min(*rounds, 3)
	}
	if *docs != "" {
		if *against != "" || !*withPeers {
			fail("the docs compare with the peers, and with nothing else: -docs cannot go with -against or -peers=false")
		}
		r.docs = must(filepath.Abs(*docs))
	}
	scratch = must(os.MkdirTemp(*dataDir, "run-"))
	defer os.RemoveAll(scratch)
	kdigest = install(*program, "kdigest")
	if *against != "" {
		baseline = install(buildBaseline(*against), "baseline")
	}
	check(os.Chdir(*dataDir))
	pinToTwoCores()

	for _, s := range sections {
		r.section(s.name, s.measure)
	}
	if r.failures > 0 {
		fail("%d rows or tables failed", r.failures)
	}
}

func install(from, name string) string {
	to := filepath.Join(scratch, name)
	check(os.WriteFile(to, must(os.ReadFile(from)), 0o777))
	return to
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

func cpuInfo(field string) string {
	if m := regexp.MustCompile(`(?m)^` + field + `\s*: (.*)`).FindSubmatch(must(os.ReadFile("/proc/cpuinfo"))); m != nil {
		return string(m[1])
	}
	return "unknown"
}

func hasAVX512() bool { return strings.Contains(cpuInfo("flags"), "avx512f") }

func machine(r *report) {
	if !r.wants("") {
		return
	}
	features := regexp.MustCompile(`\b(avx2|avx512f|sha_ni)\b`).FindAllString(cpuInfo("flags"), -1)
	version := func(args ...string) string {
		return regexp.MustCompile(`\d+\.\d+(\.\d+)?`).FindString(command{args: args}.output())
	}
	r.print(fmt.Sprintf("Measured on %s: %s (family %s, model %s; %s), Linux %s, %s. ", time.Now().Format(time.DateOnly), cpuInfo("model name"), cpuInfo("cpu family"), cpuInfo("model"),
		strings.Join(features, ", "), version("uname", "-r"), runtime.Version()))
	r.print(fmt.Sprintf("Peers: coreutils %s, OpenSSL %s, RHash %s, b3sum %s, xxhsum %s, Git %s.\n", version("sha1sum", "--version"), version("openssl", "version"),
		version("rhash", "--version"), version("b3sum", "--version"), version("sh", "-c", "xxhsum -V 2>&1"), version("git", "version")))
}

// A failure ends the innermost [attempt], so that a long run loses only one row.
type failure string

func fail(format string, args ...any) { panic(failure(fmt.Sprintf(format, args...))) }

func attempt(what string, do func()) (succeeded bool) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			log.Printf("%s: %s", what, cause)
		default:
			panic(cause)
		}
	}()
	do()
	return true
}

func check(err error) {
	if err != nil {
		fail("%v", err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
