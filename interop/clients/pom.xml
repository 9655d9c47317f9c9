<!-- Each module is one class path. Maven builds nothing here: ./resolve has it fetch the jars and list them. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>actormq</groupId>
  <artifactId>clients</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <modules>
    <module>activemq5</module>
    <module>activemq6</module>
    <module>qpid</module>
    <module>spring</module>
  </modules>
</project>
