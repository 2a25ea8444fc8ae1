package command

import "syscall"

// dieWithParent keeps a killed worker's command from running beside the job's next delivery.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }
