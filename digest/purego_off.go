//go:build !purego

package digest

const purego = false
