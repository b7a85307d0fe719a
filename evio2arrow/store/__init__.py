"""The dataset at rest.

interface          the few things done with a path or a URL
location, remote   how they are done with each
web                retries, proxies and login pages of HTTP
s3                 fewer requests for the readers of Parquet
layout             where each file of a dataset stands
manifest           what is known of each input
parquet            how tables are encoded
bundle             small tables in one file
disk               locks and syncs
staging            parts that wait, and the commit of one input
folder_staging     by renames
object_staging     by copies and a conditional write
kept               files that outlast a commit, for the readers of a growing dataset
changes            several inputs added or removed as one
catalog            the files that a query may read
heads              which inputs start alike
destination        where a dataset may be written
outputs            where any other file may be written
"""
