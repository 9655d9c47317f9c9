package admin

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// lingerTime is how long the rest of a refused upload is read. To close at once would reset the connection before the sender has the reason.
const lingerTime = time.Second

// upload is a request's body of any length, which must not stall. While it is forwarded, another goroutine reads it.
type upload struct {
	body    io.Reader
	control *http.ResponseController
	// ended says that all of it has been read, or that its request is over.
	begun, ended atomic.Bool
	reading      sync.Mutex
}

func (u *upload) Read(b []byte) (int, error) {
	u.reading.Lock()
	defer u.reading.Unlock()
	if u.begun.Store(true); u.ended.Load() {
		return 0, io.EOF
	}
	if err := u.control.SetReadDeadline(time.Now().Add(bodyTimeout)); err != nil {
		return 0, err
	}
	n, err := u.body.Read(b)
	if errors.Is(err, io.EOF) {
		u.ended.Store(true)
		return n, cmp.Or(u.control.SetReadDeadline(time.Time{}), err)
	} else if err != nil {
		return n, failure(http.StatusBadRequest, "the upload broke off: %v", err)
	}
	return n, nil
}

// endUpload follows the reply. Its errors would only say that the sender has gone.
func (r *request) endUpload() {
	u := r.upload
	if u == nil || u.ended.Swap(true) || !u.begun.Load() {
		return
	}
	deadline := time.Now().Add(lingerTime)
	_ = u.control.SetReadDeadline(deadline) // for a Read that is under way
	_ = u.control.Flush()
	u.reading.Lock()
	defer u.reading.Unlock()
	_ = u.control.SetReadDeadline(deadline)
	_, _ = io.Copy(io.Discard, u.body)
}
