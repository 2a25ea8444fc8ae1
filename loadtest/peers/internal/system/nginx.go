package system

import (
	"context"
	"fmt"
	"strings"

	"github.com/weirq/weir/internal/proctest"
	"github.com/weirq/weir/loadtest/peers/internal/rig"
)

const nginxConfig = `daemon off;
master_process off;
pid nginx.pid;
error_log stderr error;
events { worker_connections 4096; }
http {
	access_log off;
	client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
	keepalive_requests 100000000;
	limit_req_zone $server_port zone=pace:1m rate=%dr/s;
	limit_req_log_level info;
	upstream target { server %s; keepalive 256; keepalive_requests 100000000; }
	server {
		listen %s;
		location = /ready { return 200; }
		location / {
			limit_req zone=pace burst=100000;
			proxy_pass http://target;
			proxy_http_version 1.1;
			proxy_set_header Connection "";
		}
	}
}
`

// StartNginx starts a proxy that delays requests to an even pace, and returns its URL.
// It is one process and stores nothing: a yardstick for evenness, not a queue.
func StartNginx(ctx context.Context, r *rig.Rig, perSecond int, targetURL string) (string, error) {
	program, err := find("nginx", "nginx")
	if err != nil {
		return "", err
	}
	addr := r.Addr()
	config, err := r.WriteFile("nginx.conf", fmt.Sprintf(nginxConfig, perSecond, strings.TrimPrefix(targetURL, "http://"), addr))
	if err != nil {
		return "", err
	}
	p := r.Add(proctest.Command{
		Name: "nginx", Executable: program, Args: []string{"-p", r.Dir, "-c", config}, URL: "http://" + addr, Probe: "/ready",
	})
	return p.URL, proctest.Start(ctx, p)
}
