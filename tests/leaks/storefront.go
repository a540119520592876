// A site on the port in its argument, with one handler that keeps LEAK_BYTES of each request.
package main

import (
	"bytes"
	"encoding/json"
	"net/http"
	_ "net/http/pprof"
	"os"
	"strconv"
	"sync"
)

func main() {
	var visits [][]byte
	var lock sync.Mutex
	size, _ := strconv.Atoi(os.Getenv("LEAK_BYTES"))

	http.HandleFunc("/", func(response http.ResponseWriter, request *http.Request) {
		lock.Lock()
		visits = append(visits, bytes.Repeat([]byte(request.URL.Path), size)) // planted
		lock.Unlock()
		json.NewEncoder(response).Encode(map[string]interface{}{"rows": make([]int, 100)})
	})
	panic(http.ListenAndServe("127.0.0.1:"+os.Args[1], nil))
}
