package api

// The limits that tests approach.
const (
	HeaderTimeout     = headerTimeout
	BodyTimeout       = bodyTimeout
	WriteTimeout      = writeTimeout
	IdleTimeout       = idleTimeout
	MaxConnections    = maxConnections
	ConnectionCeiling = connectionCeiling
)

// Shrink lowers two limits that would take long to reach. Call it before serving.
func (s *Server) Shrink(memory, waiting int64) { s.memory.limit, s.waiting.limit = memory, waiting }

// Operations lists every route as "METHOD path".
func (s *Server) Operations() (list []string) {
	for _, rt := range s.routes() {
		list = append(list, rt.method+" "+rt.path)
	}
	return list
}
