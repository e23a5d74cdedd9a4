<?xml version="1.0" encoding="utf-8"?>
<!-- {{ signature }} -->
<feed xmlns="http://www.w3.org/2005/Atom">
  <id>{{ id }}</id>
  <title type="text">{{ project }} performance regressions</title>
  <subtitle type="text">{{ headline }}</subtitle>
  <updated>{{ updated }}</updated>
  <author><name>mlperf-track</name></author>
  <link href="index.html"/>
  {% for entry in entries %}
  <entry>
    <id>{{ entry.id }}</id>
    <title type="text">{{ entry.title }}</title>
    <updated>{{ entry.updated }}</updated>
    {% if entry.author %}
    <author><name>{{ entry.author }}</name></author>
    {% endif %}
    <link href="{{ entry.link }}"/>
    <content type="xhtml">
      <div xmlns="http://www.w3.org/1999/xhtml">
        <ul>
          {% for line in entry.lines %}
          <li>{{ line }}</li>
          {% endfor %}
          {% if entry.omitted %}
          <li>and {{ entry.omitted }} more</li>
          {% endif %}
        </ul>
      </div>
    </content>
  </entry>
  {% endfor %}
</feed>
