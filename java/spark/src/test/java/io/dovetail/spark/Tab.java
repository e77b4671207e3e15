package io.dovetail.spark;

import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/** The Dovetail tab, as a browser gets it. */
record Tab(String html) {
  private static final HttpClient HTTP =
      HttpClient.newBuilder()
          .version(HttpClient.Version.HTTP_1_1)
          .followRedirects(HttpClient.Redirect.NORMAL)
          .build();
  private static final Pattern CELL = Pattern.compile("<t[dh]([^>]*)>(.*?)</t[dh]>");
  private static final Pattern EXACT = Pattern.compile("customkey=\"(\\d+)\"");

  static Tab of(String ui) {
    return new Tab(get(ui + "/dovetail/").body());
  }

  static HttpResponse<String> get(String url) {
    HttpRequest request = HttpRequest.newBuilder(URI.create(url)).build();
    return TestSpark.io(() -> HTTP.send(request, HttpResponse.BodyHandlers.ofString()));
  }

  /** Each row by its first cell, and each of its figures, unrounded, by its column. */
  Map<String, Map<String, Long>> figures() {
    Map<String, Map<String, Long>> rows = new LinkedHashMap<>();
    List<String> titles = new ArrayList<>();
    for (String line : html.lines().filter(line -> line.contains("</tr>")).toList()) {
      var cells = CELL.matcher(line).results().toList();
      if (titles.isEmpty()) {
        cells.forEach(cell -> titles.add(cell.group(2)));
        continue;
      }
      Map<String, Long> row = new LinkedHashMap<>();
      for (int i = 1; i < cells.size(); i++) {
        var exact = EXACT.matcher(cells.get(i).group(1));
        if (exact.find()) {
          row.put(titles.get(i), Long.parseLong(exact.group(1)));
        }
      }
      rows.put(cells.get(0).group(2), row);
    }
    return rows;
  }

  long figure(String row, String column) {
    return figures().getOrDefault(row, Map.of()).getOrDefault(column, 0L);
  }
}
