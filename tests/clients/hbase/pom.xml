<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>ostraca</groupId>
  <artifactId>hbase-tour</artifactId>
  <version>0</version>
  <dependencies>
    <dependency>
      <groupId>com.google.cloud.bigtable</groupId>
      <artifactId>bigtable-hbase-2.x-shaded</artifactId>
      <version>2.15.6</version>
    </dependency>
  </dependencies>
</project>
