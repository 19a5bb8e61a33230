package cli

import (
	"fmt"
	"slices"
	"strings"
)

const shells = "bash|zsh|fish"

func (in *invocation) completion() error {
	var shell int
	if len(in.operands) != 1 || choose(in.operands[0], shells, &shell) != nil {
		return usageError("completion takes one of bash, zsh and fish")
	}
	// The hashing command is the case for any word that names no other.
	all := commands()
	var b strings.Builder
	[...]func(*strings.Builder, []*command){completeBash, completeZsh, completeFish}[shell](&b, append(all[1:], all[0]))
	in.PrintText(b.String())
	return nil
}

func firstWords() string { return strings.Join(append(commandNames(), algorithmNames()...), " ") }

// words returns what a value or an operand may be, or "" if it is free.
func words(placeholder string) string {
	switch {
	case strings.Contains(placeholder, "ALG"):
		return strings.Join(algorithmNames(), " ")
	case strings.Contains(placeholder, "|"):
		return strings.ReplaceAll(placeholder, "|", " ")
	}
	return ""
}

func namesFile(placeholder string) bool {
	return slices.Contains([]string{"FILE", "DIR", "PATH"}, placeholder)
}

func (c *command) pattern() string { return strings.Replace(c.name, hashCommand, "*", 1) }

func completeBash(b *strings.Builder, all []*command) {
	fmt.Fprintf(b, `_kdigest() {
	local cur=${COMP_WORDS[COMP_CWORD]} prev=${COMP_WORDS[COMP_CWORD-1]} words= options=
	if [[ $cur == = ]]; then cur=; elif [[ $prev == = ]]; then prev=${COMP_WORDS[COMP_CWORD-2]}; fi
	if ((COMP_CWORD == 1)); then
		COMPREPLY=($(compgen -W '%s --help --version' -- "$cur"))
		return
	fi
	case ${COMP_WORDS[1]} in
`, firstWords())
	for _, c := range all {
		fmt.Fprintf(b, "\t%s)\n\t\toptions='%s' words='%s'\n", c.pattern(), strings.Join(longNames(c.allOptions()), " "), words(c.operands))
		for _, o := range c.allOptions() {
			if values := words(o.Arg); values != "" && o.Short != 0 {
				fmt.Fprintf(b, "\t\t[[ $prev == --%s || $prev == -%c ]] && words='%s'\n", o.Long, o.Short, values)
			} else if values != "" {
				fmt.Fprintf(b, "\t\t[[ $prev == --%s ]] && words='%s'\n", o.Long, values)
			}
		}
		b.WriteString("\t\t;;\n")
	}
	b.WriteString(`	esac
	[[ $cur == -* ]] && words=$options
	COMPREPLY=($(compgen -W "$words" -- "$cur"))
	return 0
}
complete -o default -F _kdigest kdigest
`)
}

func completeZsh(b *strings.Builder, all []*command) {
	action := func(placeholder string, file bool) string {
		if values := words(placeholder); values != "" {
			return "(" + values + ")"
		} else if file {
			return "_files"
		}
		return " "
	}
	fmt.Fprintf(b, `#compdef kdigest
_kdigest() {
	if ((CURRENT == 2)); then
		compadd -- %s --help --version
		return
	fi
	shift words
	((CURRENT--))
	case $words[1] in
`, firstWords())
	quote := strings.NewReplacer("'", `'\''`, ":", `\:`).Replace
	for _, c := range all {
		fmt.Fprintf(b, "\t%s) _arguments -s -S \\\n", c.pattern())
		for _, o := range c.allOptions() {
			long, short, rest := "--"+o.Long, "-"+string(o.Short), "["+quote(o.help)+"]"
			if o.Arg != "" {
				long, short, rest = long+"=", short+"+", rest+":"+o.Arg+":"+action(o.Arg, namesFile(o.Arg))
			}
			if fmt.Fprintf(b, "\t\t'*%s%s' \\\n", long, rest); o.Short != 0 {
				fmt.Fprintf(b, "\t\t'*%s%s' \\\n", short, rest)
			}
		}
		fmt.Fprintf(b, "\t\t'*:operand:%s' ;;\n", action(c.operands, c.reads))
	}
	b.WriteString(`	esac
}
if [[ $funcstack[1] == _kdigest ]]; then _kdigest "$@"; else compdef _kdigest kdigest; fi
`)
}

func completeFish(b *strings.Builder, all []*command) {
	fmt.Fprintf(b, `function __kdigest_command
	set -l typed (commandline -opc)
	if not set -q typed[2]
		test $argv[1] = none
	else if contains -- $typed[2] %s
		test $argv[1] = $typed[2]
	else
		test $argv[1] = %s
	end
end
complete -c kdigest -n '__kdigest_command none' -f -a '%s'
`, strings.Join(commandNames(), " "), hashCommand, firstWords())
	for _, c := range all {
		start := "complete -c kdigest -n '__kdigest_command " + c.name + "'"
		if !c.reads {
			fmt.Fprintf(b, "%s -f -a '%s'\n", start, words(c.operands))
		}
		for _, o := range c.allOptions() {
			fmt.Fprintf(b, "%s -l %s -d '%s'", start, o.Long, strings.ReplaceAll(o.help, "'", `\'`))
			if o.Short != 0 {
				fmt.Fprintf(b, " -s %c", o.Short)
			}
			if namesFile(o.Arg) {
				b.WriteString(" -r")
			} else if o.Arg != "" {
				fmt.Fprintf(b, " -x -a '%s'", words(o.Arg))
			}
			b.WriteString("\n")
		}
	}
}
