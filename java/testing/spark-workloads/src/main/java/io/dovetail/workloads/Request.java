package io.dovetail.workloads;

/**
 * What a {@link Worker} is to run: a job, or else a query of a set. {@link Inputs} explains the
 * size and the share.
 */
record Request(Job job, QuerySet set, String query, double size, double share, boolean check) {
  static Request whole(Job job, double size) {
    return new Request(job, null, null, size, 1, false);
  }

  static Request warmUp(Job job, double size, double share, boolean check) {
    return new Request(job, null, null, size, share, check);
  }

  static Request of(QuerySet set, Query query) {
    return new Request(null, set, query.name(), 1, 1, true);
  }

  /** The name of the job or the set. */
  String work() {
    return job != null ? job.label() : set.label();
  }

  String label() {
    return query == null ? work() : work() + " " + query;
  }
}
