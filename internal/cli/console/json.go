package console

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/kdigest/kdigest/internal/format/show"
)

// An Object is one line of JSON being built, with its members in the order given.
// The zero Object is empty, and one cut to no length can be used again.
type Object []byte

func (o Object) key(name string) Object {
	switch {
	case len(o) == 0:
		o = append(o, '{')
	case o[len(o)-1] != '{':
		o = append(o, ',')
	}
	return append(o.quote(name), ':')
}

func (o Object) quote(text string) Object {
	o = append(o, '"')
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == '"' || r == '\\':
			o = append(o, '\\', byte(r))
		case !show.Harmless(text[:size]):
			o = fmt.Appendf(o, `\u%04x`, r)
		default:
			o = append(o, text[:size]...)
		}
		text = text[size:]
	}
	return append(o, '"')
}

// Text adds a string.
func (o Object) Text(key, value string) Object { return o.key(key).quote(value) }

// Texts adds an array of strings.
func (o Object) Texts(key string, values []string) Object {
	o = append(o.key(key), '[')
	for n, value := range values {
		if n > 0 {
			o = append(o, ',')
		}
		o = o.quote(value)
	}
	return append(o, ']')
}

// Name adds a file's name, and its exact bytes too if it is not UTF-8.
func (o Object) Name(key, name string) Object {
	if o = o.Text(key, name); !utf8.ValidString(name) {
		o = o.Text(key+"_base64", base64.StdEncoding.EncodeToString([]byte(name)))
	}
	return o
}

// Hex adds a digest.
func (o Object) Hex(key string, sum []byte) Object {
	return append(hex.AppendEncode(append(o.key(key), '"'), sum), '"')
}

// Int adds a whole number.
func (o Object) Int(key string, value int64) Object { return strconv.AppendInt(o.key(key), value, 10) }

// Float adds a number, to one decimal place.
func (o Object) Float(key string, value float64) Object {
	return strconv.AppendFloat(o.key(key), value, 'f', 1, 64)
}

// Share adds a part of a whole, rounded down to six places so that 1 means all.
func (o Object) Share(key string, value float64) Object {
	return strconv.AppendFloat(o.key(key), math.Floor(value*1e6)/1e6, 'f', -1, 64)
}

// Bool adds true or false.
func (o Object) Bool(key string, value bool) Object { return strconv.AppendBool(o.key(key), value) }

// Null adds a member that has no value.
func (o Object) Null(key string) Object { return append(o.key(key), "null"...) }

// Open begins an inner object.
func (o Object) Open(key string) Object { return append(o.key(key), '{') }

// OpenArray begins an array of objects.
func (o Object) OpenArray(key string) Object { return append(o.key(key), '[') }

// Element begins the next of those.
func (o Object) Element() Object {
	if o[len(o)-1] != '[' {
		o = append(o, ',')
	}
	return append(o, '{')
}

// CloseArray ends an array.
func (o Object) CloseArray() Object { return append(o, ']') }

// Close ends an inner object.
func (o Object) Close() Object { return append(o, '}') }

// Line ends the object.
func (o Object) Line() Object { return append(o, '}', '\n') }
