//go:build !unix

package stderr

import "os"

func write(chunk []byte) { _, _ = os.Stderr.Write(chunk) }
