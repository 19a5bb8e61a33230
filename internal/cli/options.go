package cli

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/cli/console"
	"github.com/kdigest/kdigest/internal/cli/getopt"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/history"
	"github.com/kdigest/kdigest/internal/job/backup"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
)

// settings is what the command line asks for.
type settings struct {
	algorithms []*digest.Algorithm
	queue      queue.Options
	backend    string
	io         string
	disk       string
	keyFile    *string
	limit      int64
	progress   console.Mode
	stats      bool
	json       bool

	recursive    bool
	members      bool
	walk         walk.Options
	excludes     []string
	excludeFiles []string
	nameFiles    []nameFile
	shard        walk.Shard
	part         *queue.Range
	partSize     int64

	style  manifest.Style
	output string
	force  bool

	copySettings

	check, strict, ignoreMissing  bool
	verbosity                     verbosity
	directory                     string
	expect                        *string
	only                          []string
	encoding, stripPrefix, format string

	accept, from     []string
	acceptFiles      []nameFile
	allow            []compare.Status
	moves, contained bool
	subtree, summary string
	metadata         backup.MetadataChoice
	hushed           bool
	all, quick       bool
	resume, state    string
	window           time.Duration

	guards             compare.Guards
	volatile, forget   []string
	dryRun, prometheus bool
	asOf, forgetBefore *history.When
	maxAge             time.Duration
}

// A verbosity is the last of --warn, --quiet and --status.
type verbosity int

const (
	normal verbosity = iota
	warn
	quiet
	silent
)

// An option is a row of the one table behind parsing, help, the manual page and
// the completions.
type option struct {
	getopt.Spec
	help string
	set  func(s *settings, value string) error
	env  string
	// repeats is set if its values add up. Any other option is refused a second one.
	repeats bool
}

func flag(long string, short byte, help string, set func(*settings)) *option {
	return valued(long, short, "", help, func(s *settings, _ string) error { set(s); return nil })
}

func valued(long string, short byte, arg, help string, set func(*settings, string) error) *option {
	return &option{Spec: getopt.Spec{Long: long, Short: short, Arg: arg}, help: help, set: set}
}

// text is an option whose value is any string but the empty one.
func text(long string, short byte, arg, help string, set func(*settings, string)) *option {
	return valued(long, short, arg, help, func(s *settings, value string) error {
		if set(s, value); value == "" {
			return errors.New("the value is empty")
		}
		return nil
	})
}

func (o *option) from(env string) *option {
	o.env = env
	return o
}

func (o *option) repeatable() *option {
	o.repeats = true
	return o
}

// In each list of choices, a word's place is its value.
const (
	backends = "auto|cpu|kernel"
	disks    = "auto|hdd|ssd"
	ioPaths  = "auto|uring|sync"
	caching  = "keep|drop|bypass"
)

var (
	optHelp    = valued("help", 'h', "", "show all the help; -h, one screen of it", nil)
	optVersion = valued("version", 0, "", "show the version and commit", nil)

	optJobs = valued("jobs", 'j', "N", "cores to hash on (default: all)",
		func(s *settings, v string) error { return count(v, 4096, &s.queue.Jobs) })
	optDepth = valued("depth", 0, "N", "files in flight (default: to suit each disk)",
		func(s *settings, v string) error { return count(v, 1<<20, &s.queue.Depth) })
	optBackend = valued("backend", 0, backends, "who hashes; also as sha256=kernel,md5=cpu",
		func(s *settings, v string) error { s.backend = v; return nil }).from("KDIGEST_BACKEND")
	optIO = valued("io", 0, ioPaths, "who reads: io_uring or plain system calls",
		func(s *settings, v string) error { s.io = v; return nil }).from("KDIGEST_IO")
	optDisk = valued("disk", 0, disks, "what the storage is, where Linux does not say",
		func(s *settings, v string) error { s.disk = v; return nil }).from("KDIGEST_DISK")
	optCache = valued("cache", 0, caching, "drop spares the cache; bypass reads the medium",
		func(s *settings, v string) error { return choose(v, caching, &s.queue.Cache) })
	optLimit      = valued("limit", 0, "RATE", "read at most RATE bytes a second, as 80M", func(s *settings, v string) error { return size(strings.TrimSuffix(v, "/s"), 1, &s.limit) })
	optKeyFile    = text("key-file", 0, "FILE", "the key for hmac-ALG, as raw bytes", func(s *settings, v string) { s.keyFile = &v })
	optProgress   = flag("progress", 0, "show progress even without a terminal", func(s *settings) { s.progress = console.Always })
	optNoProgress = flag("no-progress", 0, "show no progress", func(s *settings) { s.progress = console.Never })
	optStats      = flag("stats", 0, "end with files, bytes, time, rate and back end", func(s *settings) { s.stats = true })
	optJSON       = flag("json", 0, "write one JSON object a line", func(s *settings) { s.json = true })

	optRecursive     = flag("recursive", 'r', "hash the regular files below each directory", func(s *settings) { s.recursive = true })
	optMembers       = flag("members", 0, "hash the files inside each tar or zip archive", func(s *settings) { s.members = true })
	optFollow        = flag("follow", 'L', "follow symbolic links in a tree", func(s *settings) { s.walk.Follow = true })
	optOneFS         = flag("one-file-system", 'x', "stay on the tree's own file system", func(s *settings) { s.walk.OneFileSystem = true })
	optExclude       = text("exclude", 0, "GLOB", "leave out what matches; repeatable", func(s *settings, v string) { s.excludes = append(s.excludes, v) }).repeatable()
	optIExclude      = text("iexclude", 0, "GLOB", "the same, in any letter case", func(s *settings, v string) { s.excludes = append(s.excludes, walk.InAnyCase(v)) }).repeatable()
	optFromDirectory = text("directory", 'C', "DIR", "write the names as from DIR", func(s *settings, v string) { s.directory = v })
	optExcludeFrom   = text("exclude-from", 0, "FILE", "read such patterns, one a line", func(s *settings, v string) { s.excludeFiles = append(s.excludeFiles, v) }).repeatable()
	optFilesFrom     = text("files-from", 0, "FILE", "read names, one a line", func(s *settings, v string) { s.nameFiles = append(s.nameFiles, nameFile{v, '\n'}) }).repeatable()
	optFiles0From    = text("files0-from", 0, "FILE", "read names, each ended by NUL", func(s *settings, v string) { s.nameFiles = append(s.nameFiles, nameFile{v, 0}) }).repeatable()
	optShard         = valued("shard", 0, "K/N", "take the Kth of N stable shares of the files", setShard)

	optOffset        = valued("offset", 0, "N", "begin N bytes into the file", func(s *settings, v string) error { return size(v, 0, &s.chosenPart().Offset) })
	optLength        = valued("length", 0, "N", "take N bytes; a file with fewer fails", func(s *settings, v string) error { return size(v, 0, &s.chosenPart().Length) })
	optPartSize      = valued("part-size", 0, "N", "the size of an S3 upload's parts, as 16M", func(s *settings, v string) error { return partSize(v, &s.partSize) })
	optTreeAlgorithm = valued("algorithm", 'a', "sha1|sha256", "Git's object format (default: sha256)", setTreeAlgorithm)

	optTag    = flag("tag", 0, "write BSD-style lines: ALG (name) = digest", func(s *settings) { s.style.Tag = true })
	optBinary = flag("binary", 'b', "put * before each name", func(s *settings) { s.style.Binary = true })
	optText   = flag("text", 't', "put a space there (the default)", func(s *settings) { s.style.Binary = false })
	optZero   = flag("zero", 'z', "end lines with NUL, and escape nothing", func(s *settings) { s.style.Zero = true })
	optOutput = text("output", 'o', "FILE", "replace FILE once the run has succeeded", func(s *settings, v string) { s.output = v })
	optForce  = flag("force", 0, "let -o empty a list, or replace what is none", func(s *settings) { s.force = true })
	optCheck  = flag("check", 'c', "verify lists; see 'kdigest check --help'", func(s *settings) { s.check = true })

	optDirectory     = text("directory", 'C', "DIR", "look for the listed files in DIR", func(s *settings, v string) { s.directory = v })
	optExpect        = text("expect", 0, "DIGEST", "verify one FILE against this digest", func(s *settings, v string) { s.expect = &v })
	optIgnoreMissing = flag("ignore-missing", 0, "pass over listed files that do not exist", func(s *settings) { s.ignoreMissing = true })
	optQuiet         = flag("quiet", 0, "print failures only", func(s *settings) { s.verbosity = quiet })
	optStatus        = flag("status", 0, "print no results; the exit status tells", func(s *settings) { s.verbosity = silent })
	optWarn          = flag("warn", 'w', "name every line that is skipped", func(s *settings) { s.verbosity = warn })
	optStrict        = flag("strict", 0, "fail on any line that is not a checksum", func(s *settings) { s.strict = true })
	optFindLists     = flag("recursive", 'r', "find the lists and bags in each directory", func(s *settings) { s.recursive = true })
	optOnly          = text("only", 0, "NAME", "verify only this entry; repeatable", func(s *settings, v string) { s.only = append(s.only, v) }).repeatable()
	optFormat        = valued("format", 0, "NAME", "settle a list that has two readings, as gnu", func(s *settings, v string) error {
		s.format = v
		return choose(v, strings.Join(manifest.Formats(), "|"), new(int))
	})
	optEncoding = valued("encoding", 0, "NAME", "the lists' character set, as windows-1252", func(s *settings, v string) error {
		s.encoding = v
		return manifest.CheckEncoding(v)
	})

	optAlgorithm     = valued("algorithm", 'a', "ALG", "use ALG in place of sha256 or a guess", setAlgorithm)
	optSnapshot      = text("output", 'o', "FILE", "the snapshot to write or update", func(s *settings, v string) { s.output = v })
	optAccept        = text("accept", 0, "PATH", "take PATH as it is, though corrupt or suspect", func(s *settings, v string) { s.accept = append(s.accept, v) }).repeatable()
	optAcceptFrom    = text("accept-from", 0, "FILE", "the same for the names in FILE, one a line", func(s *settings, v string) { s.acceptFiles = append(s.acceptFiles, nameFile{v, '\n'}) }).repeatable()
	optAccept0From   = text("accept0-from", 0, "FILE", "the same for names that are ended by NUL", func(s *settings, v string) { s.acceptFiles = append(s.acceptFiles, nameFile{v, 0}) }).repeatable()
	optAllow         = valued("allow", 0, "STATUS,...", "let these differences pass, as modified,new", setAllow).repeatable()
	optForceSnapshot = flag("force", 0, "take what is suspect, or gone with its disk", func(s *settings) { s.force = true })
	optMoves         = flag("moves", 0, "report renames as moved; a folder's in one line", func(s *settings) { s.moves = true })
	optMetadata      = flag("metadata", 0, "also modes, owners, ACLs, xattrs and devices", func(s *settings) { s.metadata = backup.AlwaysMetadata })
	optNoMetadata    = flag("no-metadata", 0, "ignore what a snapshot has of those", func(s *settings) { s.metadata = backup.NoMetadata })
	optSubtree       = text("subtree", 0, "PATH", "compare NEW with only this folder of OLD", func(s *settings, v string) { s.subtree = v })
	optContained     = flag("contained", 0, "is each of OLD's files anywhere in NEW?", func(s *settings) { s.contained = true })
	optSummary       = text("summary", 0, "FILE", "write the outcome there, as one JSON object", func(s *settings, v string) { s.summary = v })
	optHush          = flag("quiet", 0, "print nothing unless the run fails", func(s *settings) { s.hushed = true })
	optAll           = flag("all", 0, "also list what is the same", func(s *settings) { s.all = true })
	optQuick         = flag("quick", 0, "trust equal sizes and mtimes; finds no rot", func(s *settings) { s.quick = true })
	optResume        = text("resume", 0, "FILE", "keep progress in FILE, and go on from it", func(s *settings, v string) { s.resume = v })
	optStripPrefix   = text("strip-prefix", 0, "PATH", "take PATH off names in plain lists and archives", func(s *settings, v string) { s.stripPrefix = v })
	optFor           = valued("for", 0, "DURATION", "stop after this long, as 90m or 6h", func(s *settings, v string) error { return duration(v, &s.window) })
	optState         = text("state", 0, "FILE", "keep the place there, not beside the snapshot", func(s *settings, v string) { s.state = v })

	optMaxChanges   = valued("max-changes", 0, "N|N%|none", "how many old files may change or go at once", setMaxChanges)
	optVolatile     = text("volatile", 0, "GLOB", "what matches may always change; repeatable", func(s *settings, v string) { s.volatile = append(s.volatile, v) }).repeatable()
	optFrozen       = flag("frozen", 0, "hold back every change or loss", func(s *settings) { s.guards.Archive = true })
	optDryRun       = flag("dry-run", 0, "say what would be done, and write nothing", func(s *settings) { s.dryRun = true })
	optForgetBefore = valued("forget-before", 0, "WHEN", "drop the generations before this one", func(s *settings, v string) error { return when(v, &s.forgetBefore) })
	optAsOf         = valued("as-of", 0, "WHEN", "use the snapshot as it was; see kdigest log", func(s *settings, v string) error { return when(v, &s.asOf) })
	optMaxAge       = valued("max-age", 0, "DURATION", "fail if an update or a pass is older, as 35d", func(s *settings, v string) error { return duration(v, &s.maxAge) })
	optForget       = text("forget", 0, "COPY", "drop a retired copy, by its path or its ID", func(s *settings, v string) { s.forget = append(s.forget, v) }).repeatable()
	optPrometheus   = flag("prometheus", 0, "write metrics in Prometheus's text format", func(s *settings) { s.prometheus = true })
	optScrubState   = text("state", 0, "FILE", "also read what a scrub with this --state found", func(s *settings, v string) { s.state = v })
)

func setShard(s *settings, value string) error {
	k, n, _ := strings.Cut(value, "/")
	var errK, errN error
	s.shard.K, errK = strconv.ParseUint(k, 10, 64)
	s.shard.N, errN = strconv.ParseUint(n, 10, 64)
	if errK != nil || errN != nil || s.shard.K < 1 || s.shard.K > s.shard.N {
		return errors.New("expected K/N, with K from 1 to N")
	}
	return nil
}

func setAlgorithm(s *settings, value string) (err error) {
	if s.algorithms, err = lookupAll(value); err == nil && len(s.algorithms) > 1 {
		return errors.New("expected one algorithm")
	}
	return err
}

func specsOf(options []*option) []getopt.Spec {
	specs := make([]getopt.Spec, len(options))
	for i, o := range options {
		specs[i] = o.Spec
	}
	return specs
}

func longNames(options []*option) []string {
	names := make([]string, len(options))
	for i, o := range options {
		names[i] = "--" + o.Long
	}
	return names
}
