package api

// The limits that tests approach.
const (
	HeaderTimeout = headerTimeout
	BodyTimeout   = bodyTimeout
	WriteTimeout  = writeTimeout
	IdleTimeout   = idleTimeout
)

// These lower limits that would take long to reach. Call them before serving.

func (s *Server) LimitMemory(bytes int64)      { s.memory.limit = bytes }
func (s *Server) LimitWaiting(count int64)     { s.producers.limit, s.pullers.limit = count, count }
func (s *Server) LimitConnections(count int64) { s.connections.limit = count }

// Operations lists every route as "METHOD path".
func (s *Server) Operations() (list []string) {
	for _, rt := range s.routes() {
		list = append(list, rt.method+" "+rt.path)
	}
	return list
}
