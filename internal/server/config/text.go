package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadLines reads a text file however it was saved. Blank lines and comments come as "".
func ReadLines(file string) ([]string, error) {
	raw, err := os.ReadFile(file)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot read %s: %w", file, failed.Err)
	} else if err != nil {
		return nil, err
	}
	return splitLines(file, raw)
}

// splitLines reads a text file however it was saved: in UTF-8 or UTF-16,
// with or without a byte-order mark, and with any system's line endings.
func splitLines(file string, raw []byte) ([]string, error) {
	unmarked := encoding.Nop
	if i := bytes.IndexByte(raw, 0); i == 0 {
		unmarked = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	} else if i == 1 {
		unmarked = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	}
	raw = bytes.TrimPrefix(raw, []byte(byteOrderMark)) // or its decoder would hide bad bytes
	raw, _, err := transform.Bytes(unicode.BOMOverride(unmarked.NewDecoder()), raw)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", file, err)
	}
	text := strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(strings.TrimRight(string(raw), "\x1a"))
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		line = strings.TrimPrefix(line, byteOrderMark) // files that were joined have several
		switch content := strings.TrimSpace(line); {
		case content == "" || content[0] == '#':
			line = ""
		case !utf8.ValidString(line) || strings.Contains(line, "\x00"):
			return nil, fmt.Errorf("%s:%d: this line is not UTF-8 text; save the file as UTF-8", file, i+1)
		}
		lines[i] = line
	}
	return lines, nil
}

const byteOrderMark = "\uFEFF"

// eachLine calls visit with each of a file's lines that is not blank or a comment, trimmed.
func eachLine(file string, lines []string, visit func(line string) error) error {
	for i, line := range lines {
		if line != "" {
			if err := visit(strings.TrimSpace(line)); err != nil {
				return fmt.Errorf("%s:%d: %w", file, i+1, err)
			}
		}
	}
	return nil
}
