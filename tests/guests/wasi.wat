;; A selector as other toolchains make them: it imports WASI and never drops a handle. It compiles
;; in a moment, so reload tests use it too, with other text in place of VERSION and other numbers
;; in place of the one on the line that is marked DEFAULT.
;;
;; It calls every device clear, with its version as the reason. A policy config of one digit makes it:
;;   1 sleep for an hour    2 write to stderr and trap    3 loop    4 use the first device it ever got
;;   5 return a huge result whose reasons all share the same bytes
(component
  (import "lazaret:plugin/devices@0.1.0" (instance $devices
    (export "device" (type $device (sub resource)))
    (export "[method]device.name" (func (param "self" (borrow $device)) (result string)))))
  (alias export $devices "device" (type $device))

  (import "wasi:io/poll@0.2.0" (instance $poll
    (export "pollable" (type $pollable (sub resource)))
    (export "[method]pollable.block" (func (param "self" (borrow $pollable))))))
  (alias export $poll "pollable" (type $pollable))
  (import "wasi:clocks/monotonic-clock@0.2.0" (instance $clock
    (export "pollable" (type $timer (eq $pollable)))
    (export "subscribe-duration" (func (param "when" u64) (result (own $timer))))))
  (import "wasi:io/error@0.2.0" (instance $errors (export "error" (type (sub resource)))))
  (alias export $errors "error" (type $error))
  (import "wasi:io/streams@0.2.0" (instance $streams
    (export "error" (type $cause (eq $error)))
    (export "output-stream" (type $stream (sub resource)))
    (type $cases (variant (case "last-operation-failed" (own $cause)) (case "closed")))
    (export "stream-error" (type $failure (eq $cases)))
    (export "[method]output-stream.blocking-write-and-flush"
      (func (param "self" (borrow $stream)) (param "contents" (list u8)) (result (result (error $failure)))))))
  (alias export $streams "output-stream" (type $stream))
  (import "wasi:cli/stderr@0.2.0" (instance $stderr
    (export "output-stream" (type $output (eq $stream)))
    (export "get-stderr" (func (result (own $output))))))

  ;; Arguments are bump-allocated in the second page, afresh for each call.
  (core module $Heap
    (memory (export "memory") 3)
    (global $next (mut i32) (i32.const 0x10000))
    (func (export "reset") (global.set $next (i32.const 0x10000)))
    (func (export "realloc") (param i32 i32 i32) (param $size i32) (result i32)
      (global.get $next)
      (global.set $next (i32.and (i32.add (i32.add (global.get $next) (local.get $size)) (i32.const 7)) (i32.const -8)))))
  (core instance $heap (instantiate $Heap))
  (alias core export $heap "memory" (core memory $memory))
  (alias core export $heap "realloc" (core func $realloc))

  (core func $name (canon lower (func $devices "[method]device.name") (memory $memory) (realloc $realloc)))
  (core func $block (canon lower (func $poll "[method]pollable.block")))
  (core func $timer (canon lower (func $clock "subscribe-duration")))
  (core func $get-stderr (canon lower (func $stderr "get-stderr")))
  (core func $write (canon lower (func $streams "[method]output-stream.blocking-write-and-flush") (memory $memory)))

  (core module $Main
    (import "heap" "memory" (memory 3))
    (import "heap" "reset" (func $reset))
    (import "host" "name" (func $name (param i32 i32)))
    (import "host" "block" (func $block (param i32)))
    (import "host" "timer" (func $timer (param i64) (result i32)))
    (import "host" "stderr" (func $stderr (result i32)))
    (import "host" "write" (func $write (param i32 i32 i32 i32)))
    (global $default i32 (i32.const 0)) ;; DEFAULT
    (global $first (mut i32) (i32.const 0))
    ;; 0x00 is an `ok`, 0x40 the description, 0x80 the verdicts' header and 0xc0 scratch space.
    (data (i32.const 0x40) "\00\01\00\00\20\00\00\00")
    (data (i32.const 0x100) "VERSION                                ")
    (data (i32.const 0x140) "KeyError: 'uuid'\n")

    (func (export "describe") (result i32) (i32.const 0x40))
    (func (export "accept") (param i32 i32) (result i32) (call $reset) (i32.const 0))
    (func (export "judge") (param $config i32) (param i32) (param $devices i32) (param $count i32) (result i32)
      (local $act i32) (local $length i32) (local $at i32)
      (local.set $act (i32.sub (i32.load8_u (local.get $config)) (i32.const 0x30)))
      (if (i32.gt_u (local.get $act) (i32.const 9)) (then (local.set $act (global.get $default))))
      (if (i32.eqz (global.get $first)) (then (global.set $first (i32.load (local.get $devices)))))
      (local.set $length (i32.const 32))
      (if (i32.eq (local.get $act) (i32.const 1)) (then (call $block (call $timer (i64.const 3_600_000_000_000)))))
      (if (i32.eq (local.get $act) (i32.const 2))
        (then (call $write (call $stderr) (i32.const 0x140) (i32.const 17) (i32.const 0xc0)) (unreachable)))
      (loop $forever (br_if $forever (i32.eq (local.get $act) (i32.const 3))))
      (if (i32.eq (local.get $act) (i32.const 4)) (then (call $name (global.get $first) (i32.const 0xc0))))
      (if (i32.eq (local.get $act) (i32.const 5)) (then (local.set $length (i32.const 0x8000))))

      (i32.store (i32.const 0x84) (i32.const 0x20000))
      (i32.store (i32.const 0x88) (local.get $count))
      (loop $each
        (i32.store offset=0x20000 (local.get $at) (i32.const 1))
        (i32.store offset=0x20004 (local.get $at) (i32.const 0x100))
        (i32.store offset=0x20008 (local.get $at) (local.get $length))
        (local.set $at (i32.add (local.get $at) (i32.const 12)))
        (br_if $each (i32.lt_u (local.get $at) (i32.mul (local.get $count) (i32.const 12)))))
      (call $reset)
      (i32.const 0x80)))
  (core instance $main (instantiate $Main
    (with "heap" (instance $heap))
    (with "host" (instance
      (export "name" (func $name)) (export "block" (func $block)) (export "timer" (func $timer))
      (export "stderr" (func $get-stderr)) (export "write" (func $write))))))

  (type $kind (record (field "group" string) (field "version" string) (field "kind" string)))
  (type $description (record
    (field "version" string) (field "summary" string)
    (field "converts" (list $kind)) (field "renders" (list $kind)) (field "wants" string)))
  (func $describe (result $description) (canon lift (core func $main "describe") (memory $memory)))
  (func $accept (param "config" string) (result (result (error string)))
    (canon lift (core func $main "accept") (memory $memory) (realloc $realloc)))
  (instance $setup
    (export "kind" (type $kind)) (export "description" (type $description))
    (export "describe" (func $describe)) (export "configure" (func $accept)))
  (export "lazaret:plugin/setup@0.1.0" (instance $setup))

  (type $verdict (enum "match" "clear" "unknown"))
  (type $judgement (record (field "verdict" $verdict) (field "reason" string)))
  (func $judge
    (param "config" string) (param "devices" (list (own $device))) (result (result (list $judgement) (error string)))
    (canon lift (core func $main "judge") (memory $memory) (realloc $realloc)))
  (instance $selector
    (export "verdict" (type $verdict)) (export "judgement" (type $judgement))
    (export "check" (func $accept)) (export "judge" (func $judge)))
  (export "lazaret:plugin/selector@0.1.0" (instance $selector)))
