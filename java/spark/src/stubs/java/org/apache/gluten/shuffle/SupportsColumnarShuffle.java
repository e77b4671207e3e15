package org.apache.gluten.shuffle;

public interface SupportsColumnarShuffle {}
