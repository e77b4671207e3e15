package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.AfterEach;

/** The same damage where maps are merged. An intact pack would hide it, so packs suffer too. */
class MergedDamageIT extends DamageIT {
  private int spoiledPacks;

  @Override
  TestSpark open() {
    return TestSpark.local("spark.sql.adaptive.enabled=false", ".merge=always");
  }

  @Override
  List<Path> exposed(List<Path> objects) {
    for (Path pack : Packs.among(objects)) {
      Packs.spoil(pack, spoiledPacks++ % 2 == 0);
    }
    return Packs.others(objects);
  }

  @AfterEach
  void mapsWereMerged() {
    assertTrue(spoiledPacks > 0);
    spoiledPacks = 0;
  }
}
