package io.dovetail;

/** Choices for one writer. Immutable: each method returns a changed copy. */
public final class WriterOptions {
  /** No fixed layout, no content hash and a random nonce. */
  public static final WriterOptions DEFAULT = new WriterOptions(0, false, false, 0);

  final int fixedWidth;
  final boolean contentHash;
  final boolean hasNonce;
  final long nonce;

  private WriterOptions(int fixedWidth, boolean contentHash, boolean hasNonce, long nonce) {
    this.fixedWidth = fixedWidth;
    this.contentHash = contentHash;
    this.hasNonce = hasNonce;
    this.nonce = nonce;
  }

  /**
   * Says that records start with this many bytes of the same layout, which then compress better and
   * faster. It is only a hint: any records come back unchanged.
   */
  public WriterOptions fixedWidth(int bytes) {
    return new WriterOptions(bytes, contentHash, hasNonce, nonce);
  }

  /** Asks for {@link Commit#contentHash}. */
  public WriterOptions contentHash(boolean wanted) {
    return new WriterOptions(fixedWidth, wanted, hasNonce, nonce);
  }

  /**
   * Fixes the random part of the object's key, so that {@link Client#locate} can find it. No two
   * writers may share a shuffle, map, attempt and nonce.
   */
  public WriterOptions nonce(long nonce) {
    return new WriterOptions(fixedWidth, contentHash, true, nonce);
  }
}
