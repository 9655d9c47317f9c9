// Package conn is the connection actor that every protocol runs in. It owns the
// socket, the buffers, the timers and the login; a Protocol only translates.
package conn
