package record

import (
	"fmt"
	"hash/crc32"
	"strings"
)

// ClipName is Clip for a name that things are looked up by. Long names that begin alike stay apart, and a clipped one is not clipped again.
func ClipName(name string) string {
	if len(name) <= MaxTextBytes {
		return name
	}
	ending := fmt.Sprintf("…%08x", crc32.ChecksumIEEE([]byte(name)))
	return strings.ToValidUTF8(name[:MaxTextBytes-len(ending)], "") + ending
}
