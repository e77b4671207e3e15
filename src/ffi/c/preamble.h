/*
 * Dovetail: shuffle on object storage, with no shuffle servers.
 * Made from src/ffi/c by `make header`. Do not edit.
 *
 * A shuffle
 *   1. Each process makes a client.
 *   2. The driver makes a tracker, registers a shuffle, and sends its bytes to the map tasks.
 *   3. Each map task writes records, commits, and sends the location's bytes back.
 *   4. The driver registers the locations, and sends each reduce task a plan's bytes.
 *   5. Each reduce task reads its plan. At the end the driver deletes everything.
 *
 * Status
 *   Calls return DOVETAIL_OK (0), a positive error kind, or, where they say so, a negative status
 *   that is no error. After an error, dovetail_last_error() has the message. Outputs are written
 *   only on DOVETAIL_OK, unless a call says otherwise.
 *
 * Pointers
 *   Dovetail keeps no pointer of yours after a call returns. A pointer with a count may be NULL if
 *   the count is 0; any other NULL is an error, unless a call allows it. Text is NUL-terminated
 *   UTF-8. Memory that Dovetail lends you stays its own: never pass it to free().
 *
 * Structs
 *   A struct that starts with `size` may grow. Zero it and set `size` to its sizeof before any
 *   call, outputs included: `dovetail_result result = {.size = sizeof result};`.
 *
 * Handles
 *   Release each handle with dovetail_free(), in any order. A handle that is 0, freed or of the
 *   wrong kind is an error, never a crash.
 *
 * Threads
 *   Any thread may make any call on any handle at any time, cancel and free included. Dovetail has
 *   threads of its own, which never call your code.
 *
 * fork()
 *   In the child, a call on an inherited handle fails with DOVETAIL_INVALID_ARGUMENT. Freeing one
 *   succeeds, and leaves the parent's work alone. The child can make a client of its own.
 *
 * Waiting
 *   Only calls that take `timeout_ms` wait for the store or for memory. 0 never waits, and
 *   DOVETAIL_FOREVER has no limit. When time is up they return DOVETAIL_PENDING: call again to go
 *   on. Other work on the store runs in the background as an operation: see dovetail_wait(). An
 *   event loop passes 0 and uses dovetail_watch().
 */
