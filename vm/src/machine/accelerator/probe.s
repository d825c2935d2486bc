# A Multiboot image that does in small what a kernel's boot does: it turns on paging and long mode,
# waits for a timer interrupt, enters user mode and makes a system call. Then it makes QEMU exit.

.pushsection .rodata.perfsieve_kvm_probe, "a"
.set .LBASE, 0x100000
.set .LTABLES, 0x180000
.set .LAPIC, 0xfee00000
.set .LTIMER_VECTOR, 0x20

.globl PERFSIEVE_KVM_PROBE
PERFSIEVE_KVM_PROBE:
.Lstart:
    # Magic, flags and checksum; then where the header, the image's start, end and bss, and the
    # entry point are.
    .long 0x1badb002, 0x10000, -(0x1badb002 + 0x10000)
    .long .LBASE, .LBASE, 0, 0, .LBASE + (.Lentry - .Lstart)

.Lsegments:
    .quad 0, 0x00af9b000000ffff, 0x00cf93000000ffff
.Lsegments_pointer:
    .word 23
    .long .LBASE + (.Lsegments - .Lstart)
.Ltimer_gate:
    .word .Lon_timer - .Lstart, 8, 0x8e00, .LBASE >> 16
    .quad 0
.Lgates_pointer:
    .word 16 * (.LTIMER_VECTOR + 1) - 1
    .quad .LBASE + (.Ltimer_gate - .Lstart) - 16 * .LTIMER_VECTOR

.code32
.Lentry:
    # Map the first 2 MiB, for user mode too, and the local APIC.
    movl $(.LTABLES + 0x1007), .LTABLES
    movl $(.LTABLES + 0x2007), .LTABLES + 0x1000
    movl $(.LTABLES + 0x3003), .LTABLES + 0x1000 + 8 * 3
    movl $0x87, .LTABLES + 0x2000
    movl $(.LAPIC + 0x9b), .LTABLES + 0x3000 + 8 * 503
    mov $.LTABLES, %eax
    mov %eax, %cr3
    mov $0x20, %eax                 # PAE
    mov %eax, %cr4
    mov $0xc0000080, %ecx           # EFER: long mode and system calls
    mov $0x101, %eax
    xor %edx, %edx
    wrmsr
    mov $0x80000011, %eax           # Paging
    mov %eax, %cr0
    lgdtl .LBASE + (.Lsegments_pointer - .Lstart)
    ljmpl $8, $(.LBASE + (.Llong_mode - .Lstart))

.code64
.Llong_mode:
    mov $.LTABLES, %esp
    lidt .Lgates_pointer(%rip)
    mov $0xff, %al                  # Mask the firmware's interrupts.
    out %al, $0x21
    mov $.LAPIC, %ebx
    movl $0x1ff, 0xf0(%rbx)         # Enable the APIC, and start its timer.
    movl $.LTIMER_VECTOR, 0x320(%rbx)
    movl $100000, 0x380(%rbx)
    sti
.Lidle:
    hlt
    jmp .Lidle

.Lon_timer:
    mov $0xc0000081, %ecx           # STAR: the segments
    xor %eax, %eax
    mov $0x00100008, %edx
    wrmsr
    inc %ecx                        # LSTAR: the handler
    lea .Lon_system_call(%rip), %eax
    xor %edx, %edx
    wrmsr
    lea .Luser_mode(%rip), %rcx
    mov $2, %r11d
    sysretq
.Luser_mode:
    syscall
.Lon_system_call:
    mov ${exit_value}, %al
    out %al, ${exit_port}

.org .Lstart + {size}
.popsection
