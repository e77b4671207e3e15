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

#ifndef DOVETAIL_H
#define DOVETAIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// This header's ABI version. See `dovetail_abi_version()`.
#define DOVETAIL_ABI_VERSION 4

// A timeout with no limit. Any negative number means the same.
#define DOVETAIL_FOREVER -1

// The level of a log line about a failure that no call has reported.
#define DOVETAIL_LOG_WARNING 2

// The level of a log line that needs no action.
#define DOVETAIL_LOG_INFO 3

// From the Arrow C Data Interface.
typedef struct ArrowArray ArrowArray;

// From the Arrow C Stream Interface.
typedef struct ArrowArrayStream ArrowArrayStream;

// From the Arrow C Data Interface. Your Arrow library, or its `abi.h`, has the fields.
typedef struct ArrowSchema ArrowSchema;

// `DOVETAIL_OK`, a negative status, or a positive error kind.
typedef int32_t dovetail_status;

// What went wrong.
typedef struct dovetail_error {
  // The size of this struct in the library.
  size_t size;
  // Names the cause, and holds no secret. Never NULL.
  const char *message;
  // The status that the call returned.
  dovetail_status kind;
  // Whether `map`, `attempt` and `shuffle` name an output.
  bool has_output;
  // The map whose output the error concerns.
  uint32_t map;
  // Its attempt, or 0 if none is registered.
  uint64_t attempt;
  // The id of its shuffle.
  uint32_t shuffle;
} dovetail_error;

// A client, tracker, reaper, writer, reader, operation, or the owner of a result. 0 is never a
// handle, and no handle is given out twice.
typedef uint64_t dovetail_handle;

// Borrowed bytes. Shuffles, locations, plans and snapshots all cross as bytes, which are checked
// on each use, and can be sent to another process or language.
typedef struct dovetail_bytes {
  // The first byte.
  const uint8_t *data;
  // How many there are.
  size_t length;
} dovetail_bytes;

// The exact size of one partition.
typedef struct dovetail_partition_size {
  // The partition's index.
  uint32_t partition;
  // Bytes in the store, after compression.
  uint64_t stored_bytes;
  // The sum of the records' lengths.
  uint64_t record_bytes;
  // The number of records.
  uint64_t records;
} dovetail_partition_size;

// What a call produced. Each call says which parts it fills; the others have a count of 0. Where
// it lists fixed numbers, later versions may append more. All of it is valid until you pass
// `owner` to `dovetail_free()`, which you must do once for each result.
typedef struct dovetail_result {
  // Set by you to the struct's sizeof.
  size_t size;
  // Holds the memory.
  dovetail_handle owner;
  // Strings of bytes, which are not NUL-terminated.
  const struct dovetail_bytes *items;
  // The length of `items`.
  size_t item_count;
  // Numbers.
  const uint64_t *numbers;
  // The length of `numbers`.
  size_t number_count;
  // The partitions that hold records, ascending.
  const struct dovetail_partition_size *partitions;
  // The length of `partitions`.
  size_t partition_count;
} dovetail_result;

// One setting, such as {"root", "s3://bucket/shuffle"} or {"memory", "512MiB"}.
typedef struct dovetail_setting {
  // Its name. An unknown one is refused.
  const char *name;
  // Its value.
  const char *value;
} dovetail_setting;

// Choices for one writer. All zeros are the defaults.
typedef struct dovetail_writer_options {
  // Set by you to the struct's sizeof.
  size_t size;
  // Says that records start with this many bytes of the same layout, which then compress better
  // and faster. It is only a hint: any records come back unchanged.
  uint32_t fixed_width;
  // If not 0, the commit gives a hash of the records and their partitions that ignores order.
  uint8_t content_hash;
  // If not 0, `nonce` is used in place of a random one.
  uint8_t has_nonce;
  // Part of the object's key. No two writers may share a shuffle, map, attempt and nonce.
  uint64_t nonce;
} dovetail_writer_options;

// Records in your memory, back to back.
typedef struct dovetail_batch {
  // Set by you to the struct's sizeof.
  size_t size;
  // The records' bytes.
  const uint8_t *data;
  // The sum of `lengths`.
  size_t data_length;
  // Each record's length, from 0 to 2047 MiB.
  const uint32_t *lengths;
  // Each record's partition.
  const uint32_t *partitions;
  // The number of records.
  size_t count;
} dovetail_batch;

// Room in your memory for a read to fill. 256 KiB for 8,192 records is a good size.
typedef struct dovetail_buffers {
  // Set by you to the struct's sizeof.
  size_t size;
  // For the records' bytes.
  uint8_t *data;
  // The length of `data`.
  size_t data_capacity;
  // For each record's length.
  uint32_t *lengths;
  // For each record's partition.
  uint32_t *partitions;
  // The length of `lengths` and of `partitions`: at least 1.
  size_t record_capacity;
} dovetail_buffers;

// Success.
#define DOVETAIL_OK 0

// No error: time is up, and there is more to do. Call again.
#define DOVETAIL_PENDING -1

// No error: every record has been read.
#define DOVETAIL_END -2

// No error: the next record does not fit. Call again with a larger buffer.
#define DOVETAIL_TOO_SMALL -3

// An argument, handle or setting is wrong. Correct the call.
#define DOVETAIL_INVALID_ARGUMENT 1

// The store refused the credentials, or the encryption key is wrong. Correct them.
#define DOVETAIL_ACCESS_DENIED 2

// The store or the spill folder kept failing. No data is lost: retry the task.
#define DOVETAIL_UNAVAILABLE 3

// A map's output is gone. Run the map that the error names again.
#define DOVETAIL_OUTPUT_LOST 4

// A map's output is cut or damaged. Run the map that the error names again.
#define DOVETAIL_OUTPUT_CORRUPT 5

// A stated limit was passed. The same input would fail again.
#define DOVETAIL_LIMIT_EXCEEDED 6

// The handle was cancelled, aborted or freed. The data is not at fault.
#define DOVETAIL_CANCELLED 7

// A fault in Dovetail. The handle can only be freed; other handles are unharmed.
#define DOVETAIL_INTERNAL 8

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's ABI version. Check at start-up that it is at least `DOVETAIL_ABI_VERSION`: later
// versions only add to earlier ones.
uint32_t dovetail_abi_version(void);

// The error of this thread's last failed call. Never NULL. Dovetail owns it, and it is valid
// until another call fails on this thread, or the thread ends.
const struct dovetail_error *dovetail_last_error(void);

// Cancels a handle and releases it. So a writer that has not committed is aborted. Freeing 0 does
// nothing, and freeing twice is an error.
//
// Only the last of a client's handles waits: up to 5 seconds, for aborted uploads to be removed.
dovetail_status dovetail_free(dovetail_handle handle);

// Makes the waits on a handle, now and later, return `DOVETAIL_CANCELLED`. It must still be freed.
//
// A writer is aborted, unless it has committed. A reader or an unfinished operation stops its
// requests. For a client, only `dovetail_client_next_ready()` is affected.
dovetail_status dovetail_cancel(dovetail_handle handle);

// Waits for an operation. Returns its error, `DOVETAIL_PENDING`, or `DOVETAIL_OK` with what the
// call that started it describes. `result` may be NULL. An operation runs whether or not you wait,
// until it ends or is freed.
dovetail_status dovetail_wait(dovetail_handle operation,
                              int64_t timeout_ms,
                              struct dovetail_result *result);

// Asks `dovetail_client_next_ready()` to report a writer, reader or operation once, when its
// pending call is worth repeating, or it has been cancelled or freed. If nothing is pending, that
// is at once. The repeated call may be pending again.
dovetail_status dovetail_watch(dovetail_handle handle);

// Gives the bytes of memory that a client, writer or reader holds; 0 for other handles.
dovetail_status dovetail_memory_used(dovetail_handle handle, uint64_t *bytes);

// Gives the rows of Arrow batches in each of a result's `partitions`, as an array that lasts as
// long as they do. Plain records count as none, and so do batches that release 0.1.0 wrote.
dovetail_status dovetail_result_rows(dovetail_handle owner, const uint64_t **rows);

// Makes a client, which owns the settings, the stores and the memory budget. One is enough for a
// process. It uses no network.
//
// Only "root" is required: a folder, or an s3:// URL. S3 takes "s3.endpoint", "s3.region",
// "s3.access-key" and "s3.secret-key". docs/settings.md lists the rest.
dovetail_status dovetail_client_new(const struct dovetail_setting *settings,
                                    size_t count,
                                    dovetail_handle *client);

// Starts to write, read and delete a small object in each writable root. Its result is empty.
dovetail_status dovetail_client_check(dovetail_handle client, dovetail_handle *operation);

// Gives memory use and running totals: `items` are names, such as "memory.used" and
// "requests.get", and `numbers` their values. docs/monitoring.md lists them.
dovetail_status dovetail_client_counters(dovetail_handle client, struct dovetail_result *result);

// Makes a client that shares all that `client` has, but whose totals count only the writers,
// readers and merges made from it: one for a stage, say. They count for `client` too, and become
// ready there.
dovetail_status dovetail_client_metered(dovetail_handle client, dovetail_handle *metered);

// Makes a client that shares all that `client` has, for outputs that only this process will read.
// Unless "encryption.key" is set, it encrypts under a random key that never leaves memory: see
// docs/security.md. Its handles become ready on `client`.
dovetail_status dovetail_client_confidential(dovetail_handle client, dovetail_handle *confidential);

// Makes a handle to the same client, whose writers and readers carry these labels in their traces:
// see docs/tracing.md. The settings choose tasks by the labels "query", "stage" and "task", any of
// which may be empty or left out. Free it as soon as it has made them. They become ready on
// `client`.
dovetail_status dovetail_client_labelled(dovetail_handle client,
                                         const struct dovetail_setting *labels,
                                         size_t count,
                                         dovetail_handle *labelled);

// Waits for one of the client's handles that `dovetail_watch()` was called on to become ready. May
// return `DOVETAIL_PENDING`.
dovetail_status dovetail_client_next_ready(dovetail_handle client,
                                           int64_t timeout_ms,
                                           dovetail_handle *ready);

// Starts to rebuild a location from the object itself, for engines whose tasks cannot send one
// back. The writer must have been given this nonce. The result's `items[0]` is the location.
dovetail_status dovetail_client_locate(dovetail_handle client,
                                       struct dovetail_bytes shuffle,
                                       uint32_t map,
                                       uint64_t attempt,
                                       uint64_t nonce,
                                       dovetail_handle *operation);

// Starts to cut a plan between records, into pieces of about `max_bytes` stored bytes at most. The
// result's `items` are the pieces, in order. A plan with no records gives none.
dovetail_status dovetail_client_split(dovetail_handle client,
                                      struct dovetail_bytes plan,
                                      uint64_t max_bytes,
                                      dovetail_handle *operation);

// Takes the oldest log line of any client in the process: `items[0]` is its text, with no line
// break and no secret, and `numbers[0]` its level, of which lower is graver. Returns
// `DOVETAIL_PENDING` if none comes in time. Nothing cancels the wait, so give a thread that must
// end a timeout.
//
// Dovetail prints nothing itself. It keeps the last 256 lines that nobody has taken.
dovetail_status dovetail_next_log_line(int64_t timeout_ms, struct dovetail_result *result);

// Opens the writer of one attempt of one map. `options` may be NULL.
dovetail_status dovetail_writer_new(dovetail_handle client,
                                    struct dovetail_bytes shuffle,
                                    uint32_t map,
                                    uint64_t attempt,
                                    const struct dovetail_writer_options *options,
                                    dovetail_handle *writer);

// Lets an output of up to `bytes`, and up to `inline.size`, travel in its location. It is then in
// no store, so it lasts only as long as the location, and `dovetail_client_locate()` cannot find
// it. Call this before the commit.
dovetail_status dovetail_writer_inline(dovetail_handle writer, size_t bytes);

// Copies records, and moves the fields of `batch` past those taken: on `DOVETAIL_OK` its count is
// 0. On `DOVETAIL_PENDING`, pass it again to write the rest. A record is taken whole or not at
// all; for that, one over 1 MiB that has to wait is copied outside the memory budget. Records of
// one partition keep their order. If you give up on a batch that was taken in part, close the
// writer. A commit then fails, unless later records look like the batch's rest.
//
// A bad partition or length refuses the whole batch, and the writer stays usable. Any other error
// is final.
dovetail_status dovetail_writer_write(dovetail_handle writer,
                                      struct dovetail_batch *batch,
                                      int64_t timeout_ms);

// Finishes the upload. May return `DOVETAIL_PENDING`. On `DOVETAIL_OK` the output is durable, and
// no abort, cancel or free removes it. If one of those comes first, this returns
// `DOVETAIL_CANCELLED` and no output is left.
//
// `items[0]` is the location, for the driver. `partitions` has the sizes. `numbers` are: 1 if
// there is a content hash, else 0; the hash; bytes spilled to local disk; peak memory. `result`
// may be NULL, and a repeated call gives the same answer.
dovetail_status dovetail_writer_commit(dovetail_handle writer,
                                       int64_t timeout_ms,
                                       struct dovetail_result *result);

// Aborts at once, unless the writer has committed, as `dovetail_cancel()` does. The operation
// ends, with an empty result, when what was uploaded has been removed. Wait for it if the process
// is about to exit.
dovetail_status dovetail_writer_abort(dovetail_handle writer, dovetail_handle *operation);

// Opens a reader, which joins neighbouring ranges across its plans. A plan that points outside the
// client's roots is refused.
dovetail_status dovetail_reader_new(dovetail_handle client,
                                    const struct dovetail_bytes *plans,
                                    size_t count,
                                    dovetail_handle *reader);

// Copies at least one record into `buffers`, and points `batch` at them. Records of one map and
// partition keep their order.
//
// `batch` is also written, with a count of 0, on `DOVETAIL_END`, `DOVETAIL_PENDING` and
// `DOVETAIL_TOO_SMALL`. For the last, its `data_length` is the capacity that the next record
// needs.
//
// Missing or damaged data is an error, never an early end, and each later read repeats it.
dovetail_status dovetail_reader_read(dovetail_handle reader,
                                     const struct dovetail_buffers *buffers,
                                     int64_t timeout_ms,
                                     struct dovetail_batch *batch);

// Gives the totals so far of a reader of either kind. `numbers` are: stored bytes read; requests;
// nanoseconds spent waiting for the store.
dovetail_status dovetail_reader_stats(dovetail_handle reader, struct dovetail_result *result);

// `numbers` are: the shuffle's id; its number of maps; its number of partitions.
dovetail_status dovetail_shuffle_describe(struct dovetail_bytes shuffle,
                                          struct dovetail_result *result);

// `numbers` are: the shuffle's id; the map; the attempt; 1 if it holds the output itself, else 0.
dovetail_status dovetail_location_describe(struct dovetail_bytes location,
                                           struct dovetail_result *result);

// `numbers[0]` is the exact bytes that the plan covers in the store, or `UINT64_MAX` if that is
// not known before a split. A map and its attempt follow for each output that it reads.
dovetail_status dovetail_plan_describe(struct dovetail_bytes plan, struct dovetail_result *result);

// `items[0]` is the same plan without these maps.
dovetail_status dovetail_plan_without(struct dovetail_bytes plan,
                                      const uint32_t *maps,
                                      size_t count,
                                      struct dovetail_result *result);

// Starts an application, with an empty table of map outputs. Its name is any text, and need not be
// unique. Freeing a tracker deletes nothing.
dovetail_status dovetail_tracker_new(dovetail_handle client,
                                     const char *application,
                                     dovetail_handle *tracker);

// Makes an empty table for a shuffle of another process. It can plan, but not delete or move.
dovetail_status dovetail_tracker_mirror(dovetail_handle client,
                                        struct dovetail_bytes shuffle,
                                        dovetail_handle *tracker);

// Takes over the application that a snapshot describes.
dovetail_status dovetail_tracker_restore(dovetail_handle client,
                                         struct dovetail_bytes snapshot,
                                         dovetail_handle *tracker);

// Starts to take over the application last saved under a name. The result's `numbers[0]` is a
// tracker, which you must free; it has no numbers if there is no such snapshot. After a crash,
// follow it with `dovetail_tracker_verify()` and run the maps that are missing.
//
// It takes the snapshot of whichever application saved it. To require an owner, use
// `dovetail_tracker_load_for()`.
dovetail_status dovetail_tracker_load(dovetail_handle client,
                                      const char *name,
                                      dovetail_handle *operation);

// As `dovetail_tracker_load()`, but the snapshot of any other application is refused.
// `application` is what `dovetail_tracker_new()` was given, or what
// `dovetail_tracker_application()` gives.
dovetail_status dovetail_tracker_load_for(dovetail_handle client,
                                          const char *name,
                                          const char *application,
                                          dovetail_handle *operation);

// `items[0]` is the application's unique name, as it stands in keys and in `dovetail ls`.
dovetail_status dovetail_tracker_application(dovetail_handle tracker,
                                             struct dovetail_result *result);

// Adds a shuffle, of up to 2^24 maps and 2^25 partitions. `items[0]` is the shuffle, for its
// tasks. Registering it again with more maps grows it.
dovetail_status dovetail_tracker_register_shuffle(dovetail_handle tracker,
                                                  uint32_t id,
                                                  uint32_t maps,
                                                  uint32_t partitions,
                                                  struct dovetail_result *result);

// `items[0]` is a registered shuffle.
dovetail_status dovetail_tracker_shuffle(dovetail_handle tracker,
                                         uint32_t id,
                                         struct dovetail_result *result);

// `numbers` are the ids of the registered shuffles.
dovetail_status dovetail_tracker_shuffles(dovetail_handle tracker, struct dovetail_result *result);

// Registers a map's output, with up to 64 KiB of your own metadata. The first attempt wins:
// `accepted` is false if another is registered.
dovetail_status dovetail_tracker_register(dovetail_handle tracker,
                                          struct dovetail_bytes location,
                                          struct dovetail_bytes metadata,
                                          bool *accepted);

// Registers a map's output in place of any other.
dovetail_status dovetail_tracker_replace(dovetail_handle tracker,
                                         struct dovetail_bytes location,
                                         struct dovetail_bytes metadata);

// Forgets a map's output; the object stays in the store. If this attempt is not the registered
// one, nothing changes and `found` is false.
dovetail_status dovetail_tracker_unregister(dovetail_handle tracker,
                                            uint32_t shuffle,
                                            uint32_t map,
                                            uint64_t attempt,
                                            bool *found);

// `items` are a map's registered location and its metadata. There are none if it has no output.
dovetail_status dovetail_tracker_output(dovetail_handle tracker,
                                        uint32_t shuffle,
                                        uint32_t map,
                                        struct dovetail_result *result);

// `numbers` are the maps that have no registered output, ascending.
dovetail_status dovetail_tracker_missing(dovetail_handle tracker,
                                         uint32_t shuffle,
                                         struct dovetail_result *result);

// `items[0]` is a plan to read a range of partitions from a range of maps. Ranges leave out their
// ends. An unregistered map or shuffle is `DOVETAIL_OUTPUT_LOST`.
dovetail_status dovetail_tracker_plan(dovetail_handle tracker,
                                      uint32_t shuffle,
                                      uint32_t start_map,
                                      uint32_t end_map,
                                      uint32_t start_partition,
                                      uint32_t end_partition,
                                      struct dovetail_result *result);

// As `dovetail_tracker_plan()`, for a list of maps.
dovetail_status dovetail_tracker_plan_maps(dovetail_handle tracker,
                                           uint32_t shuffle,
                                           const uint32_t *maps,
                                           size_t count,
                                           uint32_t start_partition,
                                           uint32_t end_partition,
                                           struct dovetail_result *result);

// `items[0]` is the whole table, for `dovetail_tracker_restore()`. Bytes that are kept outside the
// store do not keep a sweep away, and go stale after `dovetail_tracker_relocate()`. What
// `dovetail_tracker_save()` stores has neither fault.
dovetail_status dovetail_tracker_snapshot(dovetail_handle tracker, struct dovetail_result *result);

// Starts to sum the registered outputs of a shuffle. The result has `partitions`.
dovetail_status dovetail_tracker_sizes(dovetail_handle tracker,
                                       uint32_t shuffle,
                                       dovetail_handle *operation);

// Starts to read each output's footer, and to unregister those that are gone or cut. The result's
// `numbers` are those maps.
dovetail_status dovetail_tracker_verify(dovetail_handle tracker,
                                        uint32_t shuffle,
                                        dovetail_handle *operation);

// Starts to copy outputs off each "draining-root", and to replace their locations, in saved
// snapshots too. The result's `numbers[0]` is how many.
dovetail_status dovetail_tracker_relocate(dovetail_handle tracker, dovetail_handle *operation);

// Starts to store a snapshot durably, in place of the last one of that name. It is refused if
// that is another application's, which is alive or has outputs. Its result is empty.
dovetail_status dovetail_tracker_save(dovetail_handle tracker,
                                      const char *name,
                                      dovetail_handle *operation);

// Starts to delete a saved snapshot, if there is one. Another application's is refused as by
// `dovetail_tracker_save()`. Its result is empty.
dovetail_status dovetail_tracker_delete_snapshot(dovetail_handle tracker,
                                                 const char *name,
                                                 dovetail_handle *operation);

// Starts to unregister a shuffle and delete its objects, losing attempts included. It can be
// repeated. Its result is empty.
dovetail_status dovetail_tracker_delete_shuffle(dovetail_handle tracker,
                                                uint32_t shuffle,
                                                dovetail_handle *operation);

// Starts to delete every shuffle of this application. Its result is empty.
dovetail_status dovetail_tracker_delete_all(dovetail_handle tracker, dovetail_handle *operation);

// Makes a reaper, for an engine whose jobs die with their driver. From its first tracker on, until
// it is freed, it deletes in the background those dead applications in the client's roots that any
// reaper started. It never touches one that `dovetail_tracker_new()` started.
dovetail_status dovetail_reaper_new(dovetail_handle client, dovetail_handle *reaper);

// As `dovetail_tracker_new()`, but the application has no snapshots, and reapers delete it once it
// has died.
dovetail_status dovetail_reaper_tracker(dovetail_handle reaper,
                                        const char *application,
                                        dovetail_handle *tracker);

// Starts to copy a range of partitions of some outputs into a pack, from which a reader gets all
// their blocks with one request. The range leaves out its end. It needs no encryption key. The
// result's `items[0]` is the pack, for `dovetail_tracker_register_pack()`. A merge that fails or
// is cancelled changes nothing.
dovetail_status dovetail_client_merge(dovetail_handle client,
                                      const struct dovetail_bytes *locations,
                                      size_t count,
                                      uint32_t start_partition,
                                      uint32_t end_partition,
                                      dovetail_handle *operation);

// Says whether any merge could be proposed for a shuffle of this shape, with these settings. If
// not, you need not ask for one.
dovetail_status dovetail_tracker_may_merge(dovetail_handle tracker, uint32_t shuffle, bool *answer);

// Gives the next merge that is worth doing: `items` are its locations, and `numbers` the start and
// end of its partitions. There are no items if none is, for now. Ask after each commit is
// registered, or ask until there is none. Each merge is proposed once, and may be left undone.
//
// `readers` is how many tasks will read the shuffle: its partitions, or fewer if tasks will read
// several each.
dovetail_status dovetail_tracker_propose_merge(dovetail_handle tracker,
                                               uint32_t shuffle,
                                               uint32_t readers,
                                               struct dovetail_result *result);

// Records a pack. Plans made afterwards use it where that saves requests, and only for the
// attempts that are registered then.
dovetail_status dovetail_tracker_register_pack(dovetail_handle tracker, struct dovetail_bytes pack);

// `items` are a shuffle's registered packs, as a mirror would need them.
dovetail_status dovetail_tracker_packs(dovetail_handle tracker,
                                       uint32_t shuffle,
                                       struct dovetail_result *result);

// Opens a writer of Arrow batches. It takes no plain records; commit, abort and free it as any
// writer. The commit's sizes count batches as records, and `dovetail_result_rows()` has their rows.
//
// `schema` is a struct type with a child for each column, the same for all maps of the shuffle.
// It stays yours. `options` may be NULL. A content hash is of the rows, however they were batched.
dovetail_status dovetail_arrow_writer_new(dovetail_handle client,
                                          struct dovetail_bytes shuffle,
                                          uint32_t map,
                                          uint64_t attempt,
                                          const struct dovetail_writer_options *options,
                                          const struct ArrowSchema *schema,
                                          dovetail_handle *writer);

// Writes all rows of a batch to one partition. Rows of one partition keep their order.
//
// `array` is a valid struct array with no null rows. `schema` describes it, must have the
// writer's column names and types, and stays yours.
//
// On `DOVETAIL_PENDING` nothing was taken: call again. On any other status, errors included,
// Dovetail has moved `array`, and set its `release` to NULL. It releases the batch once the rows
// are copied: before it returns, unless time ran out, and else inside a later call on this
// writer. That callback must not call on the writer.
//
// A bad partition or schema refuses the whole batch, and the writer stays usable. So do invalid
// values, unless `arrow.validate` is false. Any other error is final.
dovetail_status dovetail_arrow_writer_write(dovetail_handle writer,
                                            const struct ArrowSchema *schema,
                                            struct ArrowArray *array,
                                            uint32_t partition,
                                            int64_t timeout_ms);

// As `dovetail_arrow_writer_write()`, with a partition for each of the batch's `count` rows.
dovetail_status dovetail_arrow_writer_write_rows(dovetail_handle writer,
                                                 const struct ArrowSchema *schema,
                                                 struct ArrowArray *array,
                                                 const uint32_t *partitions,
                                                 size_t count,
                                                 int64_t timeout_ms);

// Opens a reader of what Arrow writers wrote, and a stream of its batches. Both are yours: release
// the stream, and free the handle, which ends the stream if it is still open. Batches outlive both.
//
// The stream's calls wait with no timeout, until `dovetail_cancel()` on `reader`. If one fails, it
// returns an errno, and `dovetail_arrow_reader_peek()` repeats the error with its kind and map.
// The schema has no fields if the plans have no maps.
dovetail_status dovetail_arrow_reader_new(dovetail_handle client,
                                          const struct dovetail_bytes *plans,
                                          size_t count,
                                          dovetail_handle *reader,
                                          struct ArrowArrayStream *stream);

// Waits until the stream has a next batch, and gives its partition. After `DOVETAIL_OK` or
// `DOVETAIL_END`, the stream's next calls do not wait. May return `DOVETAIL_PENDING`.
//
// Missing or damaged data is an error, never an early end, and each later call repeats it.
dovetail_status dovetail_arrow_reader_peek(dovetail_handle reader,
                                           int64_t timeout_ms,
                                           uint32_t *partition);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* DOVETAIL_H */
