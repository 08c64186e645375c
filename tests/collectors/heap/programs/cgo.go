// Each block has a size of its own, and the line that is to blame for it names that size.
package main

/*
#include <stdlib.h>
#include <string.h>
extern void deepen(void);
static void* volatile sink;
static void inC(void) { sink = malloc(1004); } // 1004
static void afterCallback(void) { deepen(); sink = malloc(1005); } // 1005
*/
import "C"
import (
	"strings"
	"sync"
	"unsafe"
)

type store struct{}

func (*store) put() { C.CString(strings.Repeat("n", 1000)) } // 1001

func lookUp() {
	block := C.malloc(1002) // 1002
	C.free(block)
}

func recurse(depth int) int {
	if depth == 0 {
		text := C.CString(strings.Repeat("n", 1005)) // 1006
		C.free(unsafe.Pointer(C.strndup(text, 1002))) // 1003
		return 0
	}
	return recurse(depth-1) + 1
}

// Makes the goroutine's stack move while C waits.
//
//export deepen
func deepen() { recurse(2000) }

func main() {
	var group sync.WaitGroup
	for i := 0; i < 8; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			for j := 0; j < 100; j++ {
				new(store).put()
				lookUp()
				C.inC()
				C.afterCallback()
			}
		}()
	}
	group.Wait()
}
