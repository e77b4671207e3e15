package io.dovetail;

/** Choices for one writer. Immutable: each method returns a changed copy. */
public final class WriterOptions {
  /** No fixed layout, no content hash and a random nonce. */
  public static final WriterOptions DEFAULT =
      new WriterOptions(0, false, false, false, 0, 0, false);

  final int fixedWidth;
  final boolean precompressed;
  final boolean contentHash;
  final boolean hasNonce;
  final long nonce;
  final int inlineBytes;
  final boolean uploadBehind;

  private WriterOptions(
      int fixedWidth,
      boolean precompressed,
      boolean contentHash,
      boolean hasNonce,
      long nonce,
      int inlineBytes,
      boolean uploadBehind) {
    this.fixedWidth = fixedWidth;
    this.precompressed = precompressed;
    this.contentHash = contentHash;
    this.hasNonce = hasNonce;
    this.nonce = nonce;
    this.inlineBytes = inlineBytes;
    this.uploadBehind = uploadBehind;
  }

  /**
   * Says that records start with this many bytes of the same layout, which then compress better and
   * faster. It is only a hint: any records come back unchanged.
   */
  public WriterOptions fixedWidth(int bytes) {
    return new WriterOptions(
        bytes, precompressed, contentHash, hasNonce, nonce, inlineBytes, uploadBehind);
  }

  /**
   * Says that the records are compressed already. LZ4 would save little, and is then skipped. With
   * {@code compression=zstd} they are still compressed, since that puts size before speed.
   */
  public WriterOptions precompressed(boolean isSo) {
    return new WriterOptions(
        fixedWidth, isSo, contentHash, hasNonce, nonce, inlineBytes, uploadBehind);
  }

  /** Asks for {@link Commit#contentHash}. */
  public WriterOptions contentHash(boolean wanted) {
    return new WriterOptions(
        fixedWidth, precompressed, wanted, hasNonce, nonce, inlineBytes, uploadBehind);
  }

  /**
   * Fixes the random part of the object's key, so that {@link Client#locate} can find it. No two
   * writers may share a shuffle, map, attempt and nonce.
   */
  public WriterOptions nonce(long nonce) {
    return new WriterOptions(
        fixedWidth, precompressed, contentHash, true, nonce, inlineBytes, uploadBehind);
  }

  /**
   * Lets an output of up to this many bytes, and up to {@code inline.size}, travel {@linkplain
   * Location#isInline in its location}. It is then in no store, so it lasts only as long as the
   * location, and {@link Client#locate} cannot find it.
   */
  public WriterOptions inline(int bytes) {
    return new WriterOptions(
        fixedWidth, precompressed, contentHash, hasNonce, nonce, bytes, uploadBehind);
  }

  /**
   * Lets the commit return once the output is on local disk. No reader may start before {@link
   * Writer#uploadAsync} has succeeded. The client then keeps that file as a {@linkplain Copies
   * copy}. It has no effect on a folder, unless {@code cost.latency} says that the folder is slow.
   */
  public WriterOptions uploadBehind(boolean wanted) {
    return new WriterOptions(
        fixedWidth, precompressed, contentHash, hasNonce, nonce, inlineBytes, wanted);
  }
}
