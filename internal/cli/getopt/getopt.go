// Package getopt splits a command line as GNU's getopt_long does, with the same
// words for its errors.
package getopt

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Spec is an option that may be given.
type Spec struct {
	Long  string
	Short byte   // or 0
	Arg   string // what its value is called; empty if it takes none
}

// An Option is one that was given.
type Option struct {
	Index int // of its Spec
	Value string
	Short bool // it was given by its letter
}

// An UnknownError is a long option that no Spec begins with.
type UnknownError struct{ Arg string }

func (e *UnknownError) Error() string { return "unrecognized option '" + e.Arg + "'" }

// Parse returns the options and the operands, each in order. With an error it
// returns those before it. With posix, the first operand ends the options.
func Parse(args []string, specs []Spec, posix bool) (options []Option, operands []string, err error) {
	p := parser{specs: specs, rest: args}
	for len(p.rest) > 0 && err == nil {
		switch arg := p.take(); {
		case arg == "--":
			return p.options, append(operands, p.rest...), nil
		case strings.HasPrefix(arg, "--"):
			err = p.long(arg)
		case len(arg) > 1 && arg[0] == '-':
			err = p.shorts(arg[1:])
		case posix:
			return p.options, append([]string{arg}, p.rest...), nil
		default:
			operands = append(operands, arg)
		}
	}
	return p.options, operands, err
}

type parser struct {
	specs   []Spec
	rest    []string
	options []Option
}

func (p *parser) take() (arg string) {
	arg, p.rest = p.rest[0], p.rest[1:]
	return arg
}

func (p *parser) long(arg string) error {
	name, value, hasValue := strings.Cut(arg[2:], "=")
	var matches []int
	for i, s := range p.specs {
		if s.Long == name {
			matches = []int{i}
			break
		}
		if strings.HasPrefix(s.Long, name) {
			matches = append(matches, i)
		}
	}
	if len(matches) == 0 {
		return &UnknownError{arg}
	}
	if len(matches) > 1 {
		message := "option '" + arg + "' is ambiguous; possibilities:"
		for _, i := range matches {
			message += " '--" + p.specs[i].Long + "'"
		}
		return errors.New(message)
	}
	switch s := p.specs[matches[0]]; {
	case s.Arg == "" && hasValue:
		return fmt.Errorf("option '--%s' doesn't allow an argument", s.Long)
	case s.Arg == "" || hasValue:
	case len(p.rest) == 0:
		return fmt.Errorf("option '--%s' requires an argument", s.Long)
	default:
		value = p.take()
	}
	p.options = append(p.options, Option{matches[0], value, false})
	return nil
}

func (p *parser) shorts(letters string) error {
	for letters != "" {
		letter, value := letters[:1], ""
		letters = letters[1:]
		i := slices.IndexFunc(p.specs, func(s Spec) bool { return s.Short == letter[0] })
		switch {
		case i < 0:
			return fmt.Errorf("invalid option -- '%s'", letter)
		case p.specs[i].Arg == "":
		case letters != "":
			value, letters = letters, ""
		case len(p.rest) == 0:
			return fmt.Errorf("option requires an argument -- '%s'", letter)
		default:
			value = p.take()
		}
		p.options = append(p.options, Option{i, value, true})
	}
	return nil
}
