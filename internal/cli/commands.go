package cli

import "slices"

// hashCommand stands for any list of algorithms.
const hashCommand = "ALG"

// A command is a row of the table behind dispatch, help, the manual page and the
// completions.
type command struct {
	name     string
	operands string
	further  string // operands for which the overview has no room
	summary  string
	about    string
	options  []*option // the commonest first, as -h has only those
	rare     bool      // -h leaves it out of the overview
	reads    bool      // it takes readOptions too
	keyless  bool      // but for --key-file
	unlisted []*option // accepted, and explained under another command
	examples []example
	run      func(*invocation) error
}

type example struct{ line, does string }

func readOptions() []*option {
	return []*option{optJSON, optStats, optProgress, optNoProgress, optKeyFile, optJobs, optDepth, optLimit, optCache, optDisk, optBackend, optIO}
}

func (c *command) readOptions() []*option {
	return slices.DeleteFunc(readOptions(), func(o *option) bool { return c.keyless && o == optKeyFile })
}

func checkOptions() []*option {
	return []*option{optDirectory, optExpect, optOnly, optIgnoreMissing, optQuiet, optStatus, optStrict, optStripPrefix, optEncoding, optFormat, optWarn, optPartSize, optSummary}
}

func (c *command) allOptions() []*option {
	all := slices.Concat(c.options, c.unlisted, []*option{optHelp, optVersion})
	if c.reads {
		all = append(all, c.readOptions()...)
	}
	return all
}

func commands() []*command {
	return []*command{{
		name: hashCommand, operands: "[FILE...]", summary: "print digests", run: (*invocation).hash, reads: true,
		about: "Print the digest of each FILE; no FILE, or -, is standard input. Several\nalgorithms, as in md5,sha256, come from one read.",
		options: []*option{optRecursive, optOutput, optFromDirectory, optExclude, optFollow, optFilesFrom, optMembers, optTag, optZero, optCheck,
			optOneFS, optIExclude, optExcludeFrom, optFiles0From, optShard, optOffset, optLength, optForce, optBinary, optText},
		unlisted: slices.DeleteFunc(checkOptions(), func(o *option) bool { return o == optDirectory }),
		examples: []example{
			{"kdigest sha1 *.iso", "hash some files"},
			{"kdigest sha256 -r photos -o SHA256SUMS", "write a list of a tree"},
			{"kdigest hmac-sha256 --key-file k a.tar", "make a keyed digest"},
		},
	}, {
		name: "check", operands: "[LIST...]", summary: "do these files match a list, or a digest?", run: (*invocation).verify, reads: true,
		about:   "Verify the files that each LIST names, finding out its format and algorithm.\nNo LIST, or -, is standard input. A LIST may also be a BagIt bag, a folder with\nan ASC MHL history, or an archive with lists or bags in it.",
		options: slices.Concat([]*option{optFindLists}, checkOptions(), []*option{optOffset, optLength, optExclude, optIExclude, optExcludeFrom, optShard, optAsOf}),
		examples: []example{
			{"kdigest check SHA256SUMS", "verify every file"},
			{"kdigest check --ignore-missing SHA256SUMS", "only those you have"},
			{"kdigest check -r delivery", "every list in a tree"},
			{"kdigest check --expect sha256:9f86... a.iso", "against a pasted digest"},
		},
	}, {
		name: "snapshot", operands: "DIR -o SNAPSHOT", summary: "record a tree; run again to update or resume", run: (*invocation).snapshot, reads: true,
		about: "Record the files, links and directories below DIR. Run again, it hashes only\nwhat is new or changed, or goes on from where it was interrupted. It keeps each\ndigest that it replaces in SNAPSHOT.kdigest, and holds back what looks like a\ndisaster. Inside DIR, sha256sum -c can check a snapshot.",
		options: slices.Concat([]*option{optSnapshot, optExclude, optMetadata, optAccept, optDryRun, optMoves, optHush}, guardOptions(), []*option{
			optAlgorithm, optAcceptFrom, optAccept0From, optForceSnapshot, optForgetBefore, optSummary, optIExclude, optExcludeFrom, optOneFS, optFollow}),
		examples: []example{
			{"kdigest snapshot photos -o photos.sum", "record or update"},
			{"kdigest snapshot photos -o photos.sum --accept a.jpg", "take a.jpg as it is"},
		},
	}, {
		name: "audit", operands: "OLD NEW", summary: "how do two trees or snapshots differ?", run: (*invocation).audit, reads: true,
		about: "Compare two sides, each a directory, a snapshot, a list, or a tar or zip\narchive. A path is corrupt (other content, the same mtime), modified, moved,\nnew, missing or unreadable, or differs only in its metadata. It reads the\nmedium where it can; --cache keep is the quick way.",
		options: slices.Concat([]*option{optQuick, optMoves, optAllow, optContained, optSubtree, optStripPrefix, optAsOf, optExclude, optAll, optHush,
			optMetadata, optNoMetadata, optShard, optResume, optSummary, optFormat, optEncoding, optAlgorithm, optIExclude, optExcludeFrom, optOneFS, optFollow}, guardOptions()),
		examples: []example{
			{"kdigest audit photos.sum photos", "look for rot"},
			{"kdigest audit photos /mnt/photos", "verify a fresh copy"},
			{"kdigest audit photos.sum backup.tar.zst", "test without unpacking"},
		},
	}, {
		name: "scrub", operands: "SNAPSHOT DIR", summary: "has anything rotted? reads the next share", run: (*invocation).scrub, reads: true,
		about:   "Reread the snapshot's files from where the last run stopped, until the time is\nup or the pass ends. Damage is repeated by every run until it is mended. It\nreads the medium where it can, and leaves the page cache as it found it.",
		options: slices.Concat([]*option{optFor, optState, optShard}, guardOptions(), []*option{optHush, optSummary}),
		examples: []example{
			{"kdigest scrub photos.sum photos --for 6h --limit 80M", "one night's share"},
			{"kdigest scrub photos.sum photos", "the rest of the pass"},
		},
	}, mendCommand(), {
		name: "status", operands: "SNAPSHOT", summary: "is all well? reads no tree", run: (*invocation).status,
		about:   "Print each scrubbed copy with its last whole pass, and then each known problem.\nIt exits 1 for a problem, or if the last update or a copy's last scrub failed.",
		options: []*option{optMaxAge, optForget, optScrubState, optJSON, optPrometheus, optHush},
		examples: []example{
			{"kdigest status --quiet --max-age 35d photos.sum", "for a monitor"},
			{"kdigest status --forget /mnt/old photos.sum", "retire a drive"},
		},
	}, {
		name: "log", operands: "SNAPSHOT [PATH...]", summary: "what changed, and when?", run: (*invocation).log,
		about:   "Print each generation of a snapshot, or each version of the files at the PATHs,\nthrough renames. WHEN, in --as-of and --forget-before, is a generation's number,\nor a date or time, which means the last generation before it.",
		options: []*option{optJSON, optHush},
		examples: []example{
			{"kdigest log photos.sum", "a line for each generation"},
			{"kdigest log photos.sum 2019/a.jpg", "every digest that it has had"},
		},
	}, copyCommand(), {
		name: "tree", operands: "DIR...", summary: "print one digest for a tree", run: (*invocation).treeIDs, reads: true, keyless: true,
		about:   "Print the ID that Git would give each DIR's tree: of names, content, links and\nthe executable bit, and not of times, empty directories or .git. It reads\nno .gitignore. kdigest check verifies the lines.",
		options: []*option{optTreeAlgorithm, optExclude, optIExclude, optExcludeFrom, optOutput, optForce},
		examples: []example{
			{"kdigest tree dataset", "one digest for it all"},
			{"kdigest tree -a sha1 --exclude '*.o' src", "as git write-tree prints"},
		},
	}, {
		name: etagName, rare: true, operands: "[FILE...]", summary: "print what S3 calls each file", run: (*invocation).s3ETag, reads: true, keyless: true,
		about:   "Print the ETag of each FILE as the AWS command line would upload it: the MD5\nbelow the part size, which is 8M by default, and otherwise HEX-PARTS. No FILE,\nor -, is standard input. kdigest check verifies the lines.",
		options: []*option{optPartSize, optRecursive, optFromDirectory, optFollow, optExclude, optIExclude, optExcludeFrom, optFilesFrom, optFiles0From, optOutput, optForce},
		examples: []example{
			{"kdigest s3-etag a.tar", "compare with an upload"},
			{"kdigest s3-etag --part-size 15M -r photos", "for another client's parts"},
		},
	}, {
		name: "algorithms", rare: true, summary: "list what each back end offers here", run: (*invocation).listAlgorithms,
		about:    "List the algorithms, what the CPU and the kernel offer for each on this machine,\nand which of the two auto picks.",
		options:  []*option{optJSON},
		examples: []example{{"kdigest algorithms", "see whether AF_ALG works here"}},
	}, {
		name: "speed", rare: true, operands: "[ALG...]", summary: "measure the kernel beside the CPU", run: (*invocation).speed,
		about:    "Measure each back end on one core, hashing chunks in memory, and end with the\nvalue of KDIGEST_BACKEND that suits this machine. It also measures the ciphers\ncbc(aes), ctr(aes) and xts(aes): each kernel driver beside Go's code.",
		options:  []*option{optJSON},
		examples: []example{{"kdigest speed sha256 hmac-sha256", "measure two algorithms"}, {"kdigest speed 'xts(aes)'", "measure a cipher"}},
	}, {
		name: "completion", rare: true, operands: shells, summary: "print completions for a shell", run: (*invocation).completion,
		about:    "Print the script that completes kdigest's commands and options in a shell.",
		examples: []example{{"source <(kdigest completion bash)", "try them in this shell"}},
	}, {
		name: "manual", rare: true, summary: "print the manual page", run: (*invocation).manual,
		about:    "Print the manual page in roff.",
		examples: []example{{"kdigest manual | man -l -", "read it without installing it"}},
	}}
}
